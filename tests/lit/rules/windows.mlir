// RUN: %opt %s --passes canonicalize,simplify | %check_all_ops %s

// CHECK-LABEL: @pad_into_conv(
// CHECK: "rn.conv"{{.*}}pads_high = [1, 1], pads_low = [1, 0]
func.func @pad_into_conv(%arg0: tensor<?x5x5x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[0, 0], [1, 1], [0, 1], [0, 0]]> : tensor<4x2xi32>} : () -> tensor<4x2xi32>
  %1 = "tf.Pad"(%arg0, %0) : (tensor<?x5x5x2xf32>, tensor<4x2xi32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[[[[-1.25], [1.75]], [[1.25], [2.25]]], [[[0.5], [-1.25]], [[-0.75], [-2.0]]], [[[0.5], [-1.75]], [[-2.25], [-0.75]]]]> : tensor<3x2x2x1xf32>} : () -> tensor<3x2x2x1xf32>
  %3 = "tf.Conv2D"(%1, %2) {strides = [1, 2, 2, 1], padding = "VALID"} : (tensor<*xf32>, tensor<3x2x2x1xf32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// CHECK-LABEL: @pad_into_pool(
// CHECK: "rn.map"{{.*}}<max :
// CHECK: "rn.pool"
func.func @pad_into_pool(%arg0: tensor<?x5x5x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Relu"(%arg0) : (tensor<?x5x5x2xf32>) -> tensor<*xf32>
  %1 = "tf.Const"() {value = dense<[[0, 0], [1, 1], [0, 1], [0, 0]]> : tensor<4x2xi32>} : () -> tensor<4x2xi32>
  %2 = "tf.Pad"(%0, %1) : (tensor<*xf32>, tensor<4x2xi32>) -> tensor<*xf32>
  %3 = "tf.MaxPool"(%2) {ksize = [1, 3, 3, 1], strides = [1, 2, 2, 1], padding = "VALID"} : (tensor<*xf32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// CHECK-LABEL: @pad_that_can_win(
// CHECK: "rn.pad"
// CHECK: "rn.pool"
func.func @pad_that_can_win(%arg0: tensor<?x5x5x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[0, 0], [1, 1], [0, 1], [0, 0]]> : tensor<4x2xi32>} : () -> tensor<4x2xi32>
  %1 = "tf.Pad"(%arg0, %0) : (tensor<?x5x5x2xf32>, tensor<4x2xi32>) -> tensor<*xf32>
  %2 = "tf.MaxPool"(%1) {ksize = [1, 3, 3, 1], strides = [1, 2, 2, 1], padding = "VALID"} : (tensor<*xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// CHECK-LABEL: @pad_that_is_averaged(
// CHECK: "rn.map"{{.*}}<max :
// CHECK: "rn.pad"
// CHECK: "rn.pool"
func.func @pad_that_is_averaged(%arg0: tensor<?x5x5x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Relu"(%arg0) : (tensor<?x5x5x2xf32>) -> tensor<*xf32>
  %1 = "tf.Const"() {value = dense<[[0, 0], [1, 1], [0, 1], [0, 0]]> : tensor<4x2xi32>} : () -> tensor<4x2xi32>
  %2 = "tf.Pad"(%0, %1) : (tensor<*xf32>, tensor<4x2xi32>) -> tensor<*xf32>
  %3 = "tf.AvgPool"(%2) {ksize = [1, 3, 3, 1], strides = [1, 2, 2, 1], padding = "VALID"} : (tensor<*xf32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// CHECK-LABEL: @one_dimension(
// CHECK: "rn.conv"{{.*}}(%arg0
// CHECK: "rn.map"{{.*}}<max :
func.func @one_dimension(%arg0: tensor<?x?x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[0, 0], [2, 0], [0, 0]]> : tensor<3x2xi32>} : () -> tensor<3x2xi32>
  %1 = "tf.Pad"(%arg0, %0) : (tensor<?x?x2xf32>, tensor<3x2xi32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %3 = "tf.ExpandDims"(%1, %2) : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<[[[[-0.25, 1.0], [1.5, 1.0]], [[0.75, 1.5], [-2.25, -0.5]], [[-0.75, 2.25], [0.75, 1.75]]]]> : tensor<1x3x2x2xf32>} : () -> tensor<1x3x2x2xf32>
  %5 = "tf.Conv2D"(%3, %4) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<*xf32>, tensor<1x3x2x2xf32>) -> tensor<*xf32>
  %6 = "tf.Squeeze"(%5) {squeeze_dims = [1]} : (tensor<*xf32>) -> tensor<*xf32>
  %7 = "tf.Const"() {value = dense<[0.5, 2.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %8 = "tf.BiasAdd"(%6, %7) : (tensor<*xf32>, tensor<2xf32>) -> tensor<*xf32>
  %9 = "tf.Relu"(%8) : (tensor<*xf32>) -> tensor<*xf32>
  return %9 : tensor<*xf32>
}

// CHECK-LABEL: @dilated(
// CHECK: "rn.conv"{{.*}}dilations = [2, 3]
func.func @dilated(%arg0: tensor<?x5x5x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[2, 3]> : tensor<2xi32>} : () -> tensor<2xi32>
  %1 = "tf.Const"() {value = dense<[[1, 2], [0, 1]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %2 = "tf.SpaceToBatchND"(%arg0, %0, %1) : (tensor<?x5x5x2xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<[[[[-0.75], [-2.0]], [[1.25], [2.25]]], [[[0.75], [-1.0]], [[2.0], [0.5]]]]> : tensor<2x2x2x1xf32>} : () -> tensor<2x2x2x1xf32>
  %4 = "tf.Conv2D"(%2, %3) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<*xf32>, tensor<2x2x2x1xf32>) -> tensor<*xf32>
  %5 = "tf.Const"() {value = dense<[2, 3]> : tensor<2xi32>} : () -> tensor<2xi32>
  %6 = "tf.Const"() {value = dense<[[0, 1], [0, 1]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %7 = "tf.BatchToSpaceND"(%4, %5, %6) : (tensor<*xf32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<*xf32>
  return %7 : tensor<*xf32>
}

// CHECK-LABEL: @dilated_without_margins(
// CHECK: "rn.conv"{{.*}}dilations = [2]
func.func @dilated_without_margins(%arg0: tensor<?x6x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[2]> : tensor<1xi32>} : () -> tensor<1xi32>
  %1 = "tf.Const"() {value = dense<[[0, 0]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %2 = "tf.SpaceToBatchND"(%arg0, %0, %1) : (tensor<?x6x2xf32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %4 = "tf.ExpandDims"(%2, %3) : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %5 = "tf.Const"() {value = dense<[[[[-1.75], [-0.5]], [[0.75], [-1.75]]]]> : tensor<1x2x2x1xf32>} : () -> tensor<1x2x2x1xf32>
  %6 = "tf.Conv2D"(%4, %5) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<*xf32>, tensor<1x2x2x1xf32>) -> tensor<*xf32>
  %7 = "tf.Squeeze"(%6) {squeeze_dims = [1]} : (tensor<*xf32>) -> tensor<*xf32>
  %8 = "tf.Const"() {value = dense<[2]> : tensor<1xi32>} : () -> tensor<1xi32>
  %9 = "tf.Const"() {value = dense<[[0, 0]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %10 = "tf.BatchToSpaceND"(%7, %8, %9) : (tensor<*xf32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<*xf32>
  return %10 : tensor<*xf32>
}

// CHECK-LABEL: @pad_behind_reshape(
// CHECK: "rn.reshape"
// CHECK: "rn.conv"{{.*}}pads_low = [0, 2]
func.func @pad_behind_reshape(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[0, 0], [2, 1]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %1 = "tf.Pad"(%arg0, %0) : (tensor<2x4xf32>, tensor<2x2xi32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[2, 1, 7, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %3 = "tf.Reshape"(%1, %2) : (tensor<*xf32>, tensor<4xi32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<[[[[1.25, 2.25]], [[2.0, 2.25]], [[1.0, -1.75]]]]> : tensor<1x3x1x2xf32>} : () -> tensor<1x3x1x2xf32>
  %5 = "tf.Conv2D"(%3, %4) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<*xf32>, tensor<1x3x1x2xf32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @dilated_with_one_row(
// CHECK: "rn.conv"{{.*}}dilations = [2]
func.func @dilated_with_one_row(%arg0: tensor<1x6x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[2]> : tensor<1xi32>} : () -> tensor<1xi32>
  %1 = "tf.Const"() {value = dense<[[2, 0]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %2 = "tf.SpaceToBatchND"(%arg0, %0, %1) : (tensor<1x6x2xf32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %4 = "tf.ExpandDims"(%2, %3) : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %5 = "tf.Const"() {value = dense<[[[[-2.0, -0.5], [1.5, 1.75]], [[-2.0, 1.25], [1.0, -0.75]]]]> : tensor<1x2x2x2xf32>} : () -> tensor<1x2x2x2xf32>
  %6 = "tf.Conv2D"(%4, %5) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<*xf32>, tensor<1x2x2x2xf32>) -> tensor<*xf32>
  %7 = "tf.Squeeze"(%6) {squeeze_dims = [1]} : (tensor<*xf32>) -> tensor<*xf32>
  %8 = "tf.Const"() {value = dense<[2]> : tensor<1xi32>} : () -> tensor<1xi32>
  %9 = "tf.Const"() {value = dense<[[0, 0]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %10 = "tf.BatchToSpaceND"(%7, %8, %9) : (tensor<*xf32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<*xf32>
  return %10 : tensor<*xf32>
}

// CHECK-LABEL: @unstrided_transpose(
// CHECK: "rn.conv"{{.*}}pads_high = [1, 0], pads_low = [1, 1]
func.func @unstrided_transpose(%arg0: tensor<2x5x4x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[2, 5, 4, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %1 = "tf.Const"() {value = dense<[[[[-1.25, 1.75]], [[1.25, 2.25]]], [[[0.5, -1.25]], [[-0.75, -2.0]]], [[[0.5, -1.75]], [[-2.25, -0.75]]]]> : tensor<3x2x1x2xf32>} : () -> tensor<3x2x1x2xf32>
  %2 = "tf.Conv2DBackpropInput"(%0, %1, %arg0) {strides = [1, 1, 1, 1], padding = "SAME"} : (tensor<4xi32>, tensor<3x2x1x2xf32>, tensor<2x5x4x2xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}
