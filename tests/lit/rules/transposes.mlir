// RUN: %opt %s --passes canonicalize,simplify | %check_all_ops %s

// CHECK-LABEL: @channels_first(
// CHECK: "rn.conv"{{.*}}(%arg0
// CHECK: "rn.map"{{.*}}<max :
// CHECK: "rn.reduce"{{.*}}axes = [1, 2]
// CHECK: "rn.map"{{.*}}<mul :
// CHECK: "rn.concat"{{.*}}axis = 3
// CHECK: "rn.dim"
// CHECK: "rn.slice"
// CHECK: "rn.conv"
func.func @channels_first(%arg0: tensor<?x5x5x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[0, 3, 1, 2]> : tensor<4xi32>} : () -> tensor<4xi32>
  %1 = "tf.Transpose"(%arg0, %0) : (tensor<?x5x5x2xf32>, tensor<4xi32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[[[[-1.25, 0.75], [-1.75, -2.25]]]]> : tensor<1x1x2x2xf32>} : () -> tensor<1x1x2x2xf32>
  %3 = "tf.Conv2D"(%1, %2) {strides = [1, 1, 1, 1], padding = "VALID", data_format = "NCHW"} : (tensor<*xf32>, tensor<1x1x2x2xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<[-0.25, 1.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %5 = "tf.BiasAdd"(%3, %4) {data_format = "NCHW"} : (tensor<*xf32>, tensor<2xf32>) -> tensor<*xf32>
  %6 = "tf.Relu"(%5) : (tensor<*xf32>) -> tensor<*xf32>
  %7 = "tf.Const"() {value = dense<[2, 3]> : tensor<2xi32>} : () -> tensor<2xi32>
  %8 = "tf.Mean"(%6, %7) {keep_dims = true} : (tensor<*xf32>, tensor<2xi32>) -> tensor<*xf32>
  %9 = "tf.Mul"(%6, %8) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %10 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %11 = "tf.ConcatV2"(%9, %1, %10) : (tensor<*xf32>, tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %12 = "tf.Const"() {value = dense<[0, 1, 0, 0]> : tensor<4xi32>} : () -> tensor<4xi32>
  %13 = "tf.Const"() {value = dense<[-1, 3, -1, -1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %14 = "tf.Slice"(%11, %12, %13) : (tensor<*xf32>, tensor<4xi32>, tensor<4xi32>) -> tensor<*xf32>
  %15 = "tf.Const"() {value = dense<[[0, 0], [0, 0], [1, 0], [0, 1]]> : tensor<4x2xi32>} : () -> tensor<4x2xi32>
  %16 = "tf.Pad"(%14, %15) : (tensor<*xf32>, tensor<4x2xi32>) -> tensor<*xf32>
  %17 = "tf.Const"() {value = dense<[[[[-2.25, -0.25], [-2.0, 1.75], [-0.75, 2.0]], [[-2.25, -2.0], [-1.75, 0.75], [-1.5, 2.0]]], [[[-1.75, 0.75], [-1.0, 1.0], [-1.75, -1.0]], [[-1.0, 1.25], [1.5, 0.5], [-2.25, 1.0]]]]> : tensor<2x2x3x2xf32>} : () -> tensor<2x2x3x2xf32>
  %18 = "tf.Conv2D"(%16, %17) {strides = [1, 1, 1, 1], padding = "VALID", data_format = "NCHW"} : (tensor<*xf32>, tensor<2x2x3x2xf32>) -> tensor<*xf32>
  %19 = "tf.Const"() {value = dense<[0, 2, 3, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %20 = "tf.Transpose"(%18, %19) : (tensor<*xf32>, tensor<4xi32>) -> tensor<*xf32>
  return %20 : tensor<*xf32>
}

// CHECK-LABEL: @only_ones_move(
// CHECK: "rn.reshape"
func.func @only_ones_move(%arg0: tensor<2x1x3xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[0, 2, 1]> : tensor<3xi32>} : () -> tensor<3xi32>
  %1 = "tf.Transpose"(%arg0, %0) : (tensor<2x1x3xf32>, tensor<3xi32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// CHECK-LABEL: @into_flags(
// CHECK: "rn.dot"{{.*}}transpose_x = true, transpose_y = true
func.func @into_flags(%arg0: tensor<4x2xf32>, %arg1: tensor<3x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %1 = "tf.Transpose"(%arg0, %0) : (tensor<4x2xf32>, tensor<2xi32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %3 = "tf.Transpose"(%arg1, %2) : (tensor<3x4xf32>, tensor<2xi32>) -> tensor<*xf32>
  %4 = "tf.MatMul"(%1, %3) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %4 : tensor<*xf32>
}

// CHECK-LABEL: @of_product(
// CHECK: "rn.dot"{{.*}}(%arg1, %arg0
func.func @of_product(%arg0: tensor<2x4xf32>, %arg1: tensor<4x3xf32>) -> (tensor<*xf32>) {
  %0 = "tf.MatMul"(%arg0, %arg1) : (tensor<2x4xf32>, tensor<4x3xf32>) -> tensor<*xf32>
  %1 = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %2 = "tf.Transpose"(%0, %1) : (tensor<*xf32>, tensor<2xi32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}
