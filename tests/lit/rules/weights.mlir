// RUN: %opt %s --passes canonicalize | %check_all_ops %s

// CHECK-LABEL: @batch_norm_after_conv(
// CHECK: "rn.conv"{{.*}}(%arg0
func.func @batch_norm_after_conv(%arg0: tensor<?x5x5x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[[[2.0, -0.5, -1.5], [1.75, -2.0, -1.25]], [[1.0, 0.75, -1.0], [-1.25, -1.75, 2.25]]], [[[-0.25, 2.25, -1.25], [-1.0, 1.75, 1.5]], [[-0.75, -0.75, 1.75], [-1.5, 1.25, -1.0]]]]> : tensor<2x2x2x3xf32>} : () -> tensor<2x2x2x3xf32>
  %1 = "tf.Conv2D"(%arg0, %0) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<?x5x5x2xf32>, tensor<2x2x2x3xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[2.0, 1.25, -2.25]> : tensor<3xf32>} : () -> tensor<3xf32>
  %3 = "tf.BiasAdd"(%1, %2) : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<[-1.75, 0.25, -1.5]> : tensor<3xf32>} : () -> tensor<3xf32>
  %5 = "tf.Const"() {value = dense<[2.25, 0.25, -1.5]> : tensor<3xf32>} : () -> tensor<3xf32>
  %6 = "tf.Const"() {value = dense<[-2.25, 1.75, 2.25]> : tensor<3xf32>} : () -> tensor<3xf32>
  %7 = "tf.Const"() {value = dense<[0.25, 1.0, 1.5]> : tensor<3xf32>} : () -> tensor<3xf32>
  %8:6 = "tf.FusedBatchNormV3"(%3, %4, %5, %6, %7) {is_training = false} : (tensor<*xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
  return %8#0 : tensor<*xf32>
}

// CHECK-LABEL: @scale_after_transposed_weights(
// CHECK: "rn.dot"{{.*}}(%arg0
func.func @scale_after_transposed_weights(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[-1.75, 2.25, 1.0, 1.0], [-1.25, -2.25, 0.5, 1.25], [-0.25, -1.0, -2.25, 1.5]]> : tensor<3x4xf32>} : () -> tensor<3x4xf32>
  %1 = "tf.MatMul"(%arg0, %0) {transpose_b = true} : (tensor<2x4xf32>, tensor<3x4xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[-0.75, -2.0, 0.25]> : tensor<3xf32>} : () -> tensor<3xf32>
  %3 = "tf.Mul"(%1, %2) : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<[[1.75, -1.75, -2.25]]> : tensor<1x3xf32>} : () -> tensor<1x3xf32>
  %5 = "tf.RealDiv"(%3, %4) : (tensor<*xf32>, tensor<1x3xf32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @scale_around_conv_transpose(
// CHECK: "rn.conv_transpose"{{.*}}(%arg0
func.func @scale_around_conv_transpose(%arg0: tensor<1x3x3x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[-0.75, 0.25]> : tensor<2xf32>} : () -> tensor<2xf32>
  %1 = "tf.Mul"(%arg0, %0) : (tensor<1x3x3x2xf32>, tensor<2xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[1, 6, 6, 3]> : tensor<4xi32>} : () -> tensor<4xi32>
  %3 = "tf.Const"() {value = dense<[[[[-0.5, -1.75], [2.25, 2.25], [-1.75, 2.25]], [[2.0, -0.25], [-0.5, 2.0], [0.25, -2.25]]], [[[-2.0, 2.25], [1.0, -0.5], [1.25, 2.25]], [[-1.0, 2.25], [1.0, -2.0], [0.75, 1.25]]]]> : tensor<2x2x3x2xf32>} : () -> tensor<2x2x3x2xf32>
  %4 = "tf.Conv2DBackpropInput"(%2, %3, %1) {strides = [1, 2, 2, 1], padding = "SAME"} : (tensor<4xi32>, tensor<2x2x3x2xf32>, tensor<*xf32>) -> tensor<*xf32>
  %5 = "tf.Const"() {value = dense<[0.5, -1.25, -2.25]> : tensor<3xf32>} : () -> tensor<3xf32>
  %6 = "tf.Mul"(%4, %5) : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
  return %6 : tensor<*xf32>
}

// CHECK-LABEL: @normalised_input(
// CHECK: "rn.dot"{{.*}}(%arg0
func.func @normalised_input(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[1.25, -2.0, -1.5, -0.25]> : tensor<4xf32>} : () -> tensor<4xf32>
  %1 = "tf.Sub"(%arg0, %0) : (tensor<2x4xf32>, tensor<4xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[2.0, -2.25, -0.5, -1.5]> : tensor<4xf32>} : () -> tensor<4xf32>
  %3 = "tf.RealDiv"(%1, %2) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<[[0.5, 2.0, -0.5], [0.75, -0.5, -0.5], [-2.0, -0.75, -2.0], [1.5, 2.0, 1.25]]> : tensor<4x3xf32>} : () -> tensor<4x3xf32>
  %5 = "tf.MatMul"(%3, %4) : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @scale_before_groups(
// CHECK: "rn.conv"{{.*}}(%arg0
func.func @scale_before_groups(%arg0: tensor<1x3x3x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[-1.75, 2.25, -1.5, 1.0]> : tensor<4xf32>} : () -> tensor<4xf32>
  %1 = "tf.Mul"(%arg0, %0) : (tensor<1x3x3x4xf32>, tensor<4xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[0.25, -2.0, -2.25, 0.5]> : tensor<4xf32>} : () -> tensor<4xf32>
  %3 = "tf.AddV2"(%1, %2) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<[[[[-2.25, 0.25, -1.5, -2.0, -2.0, -1.0], [-2.0, -2.0, -0.5, -0.25, -0.25, 1.0]], [[0.25, 0.25, -0.75, -1.5, 1.25, -0.75], [2.25, 1.75, 1.5, 2.25, -2.0, 0.5]]]]> : tensor<1x2x2x6xf32>} : () -> tensor<1x2x2x6xf32>
  %5 = "tf.Conv2D"(%3, %4) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<*xf32>, tensor<1x2x2x6xf32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// The padding is not offset.
// CHECK-LABEL: @offset_before_padding(
// CHECK: "rn.map"{{.*}}<add :
// CHECK: "rn.conv"
func.func @offset_before_padding(%arg0: tensor<?x5x5x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[1.5, 1.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %1 = "tf.AddV2"(%arg0, %0) : (tensor<?x5x5x2xf32>, tensor<2xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[[[[-1.75], [0.75]], [[0.25], [0.5]]], [[[0.75], [2.0]], [[0.75], [2.0]]]]> : tensor<2x2x2x1xf32>} : () -> tensor<2x2x2x1xf32>
  %3 = "tf.Conv2D"(%1, %2) {strides = [1, 1, 1, 1], padding = "SAME"} : (tensor<*xf32>, tensor<2x2x2x1xf32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// The sum would cancel.
// CHECK-LABEL: @large_offset(
// CHECK: "rn.map"{{.*}}<add :
// CHECK: "rn.dot"
func.func @large_offset(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<1000000.0> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Sub"(%arg0, %0) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[[1.5, -2.0, 2.25], [0.75, 1.5, 0.5], [0.25, 1.75, 0.25], [-1.75, 2.0, 0.5]]> : tensor<4x3xf32>} : () -> tensor<4x3xf32>
  %3 = "tf.MatMul"(%1, %2) : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// CHECK-LABEL: @infinite_scale(
// CHECK: "rn.dot"
// CHECK: "rn.map"{{.*}}<mul :
func.func @infinite_scale(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[-1.75, -1.25], [0.75, 0.25], [1.25, 2.25], [0.25, 1.5]]> : tensor<4x2xf32>} : () -> tensor<4x2xf32>
  %1 = "tf.MatMul"(%arg0, %0) : (tensor<2x4xf32>, tensor<4x2xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[1.0, 0x7F800000]> : tensor<2xf32>} : () -> tensor<2xf32>
  %3 = "tf.Mul"(%1, %2) : (tensor<*xf32>, tensor<2xf32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// CHECK-LABEL: @scale_of_rows(
// CHECK: "rn.dot"
// CHECK: "rn.map"{{.*}}<mul :
func.func @scale_of_rows(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[2.25, 0.75], [2.0, 0.5], [1.0, 1.75], [-1.5, -0.5]]> : tensor<4x2xf32>} : () -> tensor<4x2xf32>
  %1 = "tf.MatMul"(%arg0, %0) : (tensor<2x4xf32>, tensor<4x2xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[[2.0], [3.0]]> : tensor<2x1xf32>} : () -> tensor<2x1xf32>
  %3 = "tf.Mul"(%1, %2) : (tensor<*xf32>, tensor<2x1xf32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// CHECK-LABEL: @shared_product(
// CHECK: "rn.dot"
// CHECK: "rn.map"{{.*}}<mul :
func.func @shared_product(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[1.25, -1.25], [1.25, 1.75], [-0.75, -0.5], [-1.75, -1.0]]> : tensor<4x2xf32>} : () -> tensor<4x2xf32>
  %1 = "tf.MatMul"(%arg0, %0) : (tensor<2x4xf32>, tensor<4x2xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.Mul"(%1, %2) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %1, %3 : tensor<*xf32>, tensor<*xf32>
}

// CHECK-LABEL: @negated(
// CHECK: "rn.dot"{{.*}}(%arg0
func.func @negated(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[-2.0, 1.5], [1.25, 0.75], [0.75, 0.25], [0.25, 0.25]]> : tensor<4x2xf32>} : () -> tensor<4x2xf32>
  %1 = "tf.MatMul"(%arg0, %0) : (tensor<2x4xf32>, tensor<4x2xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[1.5, 1.25]> : tensor<2xf32>} : () -> tensor<2xf32>
  %3 = "tf.BiasAdd"(%1, %2) : (tensor<*xf32>, tensor<2xf32>) -> tensor<*xf32>
  %4 = "tf.Neg"(%3) : (tensor<*xf32>) -> tensor<*xf32>
  return %4 : tensor<*xf32>
}

// CHECK-LABEL: @attention_scores(
// CHECK: "rn.dot"{{.*}}(%arg0
// CHECK: "rn.dot"
func.func @attention_scores(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[-0.75, -2.0, -1.75, -0.25], [-1.0, -2.0, -1.25, -0.25], [-1.75, 1.75, 2.0, 0.5], [-0.25, 2.0, 0.25, -1.25]]> : tensor<4x4xf32>} : () -> tensor<4x4xf32>
  %1 = "tf.MatMul"(%arg0, %0) : (tensor<2x4xf32>, tensor<4x4xf32>) -> tensor<*xf32>
  %2 = "tf.MatMul"(%1, %arg0) {transpose_b = true} : (tensor<*xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %4 = "tf.RealDiv"(%2, %3) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %4 : tensor<*xf32>
}
