// RUN: %opt %s --passes canonicalize | %check_all_ops %s

// CHECK-LABEL: @tensordot(
// CHECK: "rn.dot"{{.*}}(%arg0
// CHECK: "rn.map"{{.*}}<max :
func.func @tensordot(%arg0: tensor<?x?x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[-1, 4]> : tensor<2xi32>} : () -> tensor<2xi32>
  %1 = "tf.Reshape"(%arg0, %0) : (tensor<?x?x4xf32>, tensor<2xi32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[[2.25, -2.0, -0.75], [-1.25, -1.5, 2.25], [0.5, 1.75, 2.25], [-2.25, -0.75, -0.5]]> : tensor<4x3xf32>} : () -> tensor<4x3xf32>
  %3 = "tf.MatMul"(%1, %2) : (tensor<*xf32>, tensor<4x3xf32>) -> tensor<*xf32>
  %4 = "tf.Shape"(%arg0) : (tensor<?x?x4xf32>) -> tensor<*xi32>
  %5 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %6 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %7 = "tf.GatherV2"(%4, %5, %6) : (tensor<*xi32>, tensor<i32>, tensor<i32>) -> tensor<*xi32>
  %8 = "tf.Shape"(%arg0) : (tensor<?x?x4xf32>) -> tensor<*xi32>
  %9 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %10 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %11 = "tf.GatherV2"(%8, %9, %10) : (tensor<*xi32>, tensor<i32>, tensor<i32>) -> tensor<*xi32>
  %12 = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %13 = "tf.Pack"(%7, %11, %12) {axis = 0} : (tensor<*xi32>, tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
  %14 = "tf.Reshape"(%3, %13) : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
  %15 = "tf.Const"() {value = dense<[-0.75, -1.75, 1.0]> : tensor<3xf32>} : () -> tensor<3xf32>
  %16 = "tf.BiasAdd"(%14, %15) : (tensor<*xf32>, tensor<3xf32>) -> tensor<*xf32>
  %17 = "tf.Relu"(%16) : (tensor<*xf32>) -> tensor<*xf32>
  return %17 : tensor<*xf32>
}

// CHECK-LABEL: @bias_of_heads(
// CHECK: "rn.dot"{{.*}}(%arg0
// CHECK: "rn.reshape"
func.func @bias_of_heads(%arg0: tensor<1x3x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[[0.25, 1.25], [1.75, -1.25]], [[-1.75, 2.0], [-0.75, 0.25]], [[0.25, -1.5], [0.75, 0.5]], [[-1.75, 2.0], [2.25, 1.25]]]> : tensor<4x2x2xf32>} : () -> tensor<4x2x2xf32>
  %1 = "tf.Einsum"(%arg0, %0) {equation = "abc,cde->abde"} : (tensor<1x3x4xf32>, tensor<4x2x2xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[[1.25, 2.25], [-2.0, -0.25]]> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %3 = "tf.AddV2"(%1, %2) : (tensor<*xf32>, tensor<2x2xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<0.3> : tensor<f32>} : () -> tensor<f32>
  %5 = "tf.Mul"(%3, %4) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @softmax_of_rows(
// CHECK: "rn.softmax"{{.*}}(%arg0
func.func @softmax_of_rows(%arg0: tensor<2x3x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[6, 4]> : tensor<2xi32>} : () -> tensor<2xi32>
  %1 = "tf.Reshape"(%arg0, %0) : (tensor<2x3x4xf32>, tensor<2xi32>) -> tensor<*xf32>
  %2 = "tf.Softmax"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<[2, 3, 4]> : tensor<3xi32>} : () -> tensor<3xi32>
  %4 = "tf.Reshape"(%2, %3) : (tensor<*xf32>, tensor<3xi32>) -> tensor<*xf32>
  return %4 : tensor<*xf32>
}
