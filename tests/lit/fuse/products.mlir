// RUN: %opt %s --passes lower,simplify,merge-siblings,fold-gates,fuse-epilogues | %check_all_ops %s

!rows = tensor<?x2xf32>
!square = tensor<2x2xf32>

// CHECK-LABEL: @residual_and_clamp(
// CHECK: "rn.dot"(%arg0, {{.*}}, %arg0) {high = 6{{.*}}, low = 0
func.func @residual_and_clamp(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !square
  %0 = "tf.MatMul"(%x, %w) : (tensor<3x2xf32>, !square) -> tensor<3x2xf32>
  %1 = "tf.AddV2"(%0, %x) : (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  %2 = "tf.Relu6"(%1) : (tensor<3x2xf32>) -> tensor<3x2xf32>
  return %2 : tensor<3x2xf32>
}

// An addend of another free size may broadcast.
// CHECK-LABEL: @addend_that_may_broadcast(
// CHECK: "rn.dot"
// CHECK: "rn.map"{{.*}}<add :
func.func @addend_that_may_broadcast(%x: !rows, %y: !rows) -> !rows {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !square
  %0 = "tf.MatMul"(%x, %w) : (!rows, !square) -> !rows
  %1 = "tf.AddV2"(%0, %y) : (!rows, !rows) -> !rows
  return %1 : !rows
}

// CHECK-LABEL: @sum_that_is_also_a_result(
// CHECK: "rn.dot"
// CHECK: "rn.map"{{.*}}<tanh :
func.func @sum_that_is_also_a_result(%x: !rows) -> (!rows, !rows) {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !square
  %0 = "tf.MatMul"(%x, %w) : (!rows, !square) -> !rows
  %1 = "tf.Tanh"(%0) : (!rows) -> !rows
  return %0, %1 : !rows, !rows
}

// CHECK-LABEL: @gates(
// CHECK: "rn.dot"{{.*}} -> tensor<3x4xf32>
// CHECK-COUNT-2: "rn.slice"
// CHECK-COUNT-3: "rn.map"
func.func @gates(%x: tensor<3x2xf32>) -> tensor<3x2xf32> {
  %v = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !square
  %w = arith.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : !square
  %0 = "tf.MatMul"(%x, %v) : (tensor<3x2xf32>, !square) -> tensor<3x2xf32>
  %1 = "tf.MatMul"(%x, %w) : (tensor<3x2xf32>, !square) -> tensor<3x2xf32>
  %2 = "tf.Sigmoid"(%0) : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %3 = "tf.Tanh"(%1) : (tensor<3x2xf32>) -> tensor<3x2xf32>
  %4 = "tf.Mul"(%2, %3) : (tensor<3x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  return %4 : tensor<3x2xf32>
}

// CHECK-LABEL: @leaky(
// CHECK: "rn.dot"{{.*}}activation = "leaky", slope = 2.500000e-01
func.func @leaky(%x: !rows) -> !rows {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !square
  %0 = "tf.MatMul"(%x, %w) : (!rows, !square) -> !rows
  %1 = "tf.LeakyRelu"(%0) {alpha = 0.25 : f32} : (!rows) -> !rows
  return %1 : !rows
}

// The slopes become a second row of the bias.
// CHECK-LABEL: @prelu(
// CHECK: "rn.dot"{{.*}}activation = "prelu"{{.*}} : (tensor<?x2xf32>, tensor<2x2xf32>, tensor<2x2xf32>)
func.func @prelu(%x: !rows) -> !rows {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !square
  %slopes = arith.constant dense<[0.25, -1.0]> : tensor<2xf32>
  %0 = "tf.MatMul"(%x, %w) : (!rows, !square) -> !rows
  %1 = "tfl.prelu"(%0, %slopes) : (!rows, tensor<2xf32>) -> !rows
  return %1 : !rows
}

// An image's gates scale the weights, which are fewer than its pixels.
// CHECK-LABEL: @squeeze_and_excite(
// CHECK: "rn.reduce"
// CHECK: "rn.map"{{.*}}<sigmoid
// CHECK: "rn.dim"
// CHECK: "rn.reshape"
// CHECK: "rn.map"{{.*}} -> tensor<?x2x2xf32>
// CHECK: "rn.reshape"
// CHECK: "rn.dot"{{.*}}low = 0{{.*}} : (tensor<?x64x2xf32>, tensor<?x2x2xf32>
// CHECK: "rn.reshape"
func.func @squeeze_and_excite(%x: tensor<?x8x8x2xf32>) -> tensor<?x8x8x2xf32> {
  %w = arith.constant dense<[[[[1.0, 2.0], [3.0, 4.0]]]]> : tensor<1x1x2x2xf32>
  %axes = arith.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "tf.Mean"(%x, %axes) {keep_dims = true} : (tensor<?x8x8x2xf32>, tensor<2xi32>) -> tensor<?x1x1x2xf32>
  %1 = "tf.Sigmoid"(%0) : (tensor<?x1x1x2xf32>) -> tensor<?x1x1x2xf32>
  %2 = "tf.Mul"(%x, %1) : (tensor<?x8x8x2xf32>, tensor<?x1x1x2xf32>) -> tensor<?x8x8x2xf32>
  %3 = "tf.Conv2D"(%2, %w) {strides = [1, 1, 1, 1], padding = "SAME"} : (tensor<?x8x8x2xf32>, tensor<1x1x2x2xf32>) -> tensor<?x8x8x2xf32>
  %4 = "tf.Relu"(%3) : (tensor<?x8x8x2xf32>) -> tensor<?x8x8x2xf32>
  return %4 : tensor<?x8x8x2xf32>
}

// The scale must stay after the activation, also when this text is optimised again.
// CHECK-LABEL: @scale_after_activation(
// CHECK: "rn.dot"{{.*}}activation = "tanh"
// CHECK: "rn.map"{{.*}}<mul :
func.func @scale_after_activation(%x: !rows) -> !rows {
  %w = arith.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : !square
  %s = arith.constant dense<[2.0, 3.0]> : tensor<2xf32>
  %0 = "tf.MatMul"(%x, %w) : (!rows, !square) -> !rows
  %1 = "tf.Tanh"(%0) : (!rows) -> !rows
  %2 = "tf.Mul"(%1, %s) : (!rows, tensor<2xf32>) -> !rows
  return %2 : !rows
}
