// RUN: %opt %s --passes canonicalize | %check %s

// With a free length, the padding and the crop are computed, and cancel.
// CHECK-LABEL: @dilated_free_length(
// CHECK: "rn.conv"(%arg0, {{.*}}dilations = [4], groups = 1 : i64, padding = "explicit", pads_high = [2], pads_low = [2]
// CHECK-NEXT: return
func.func @dilated_free_length(%arg0: tensor<?x?x2xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Shape"(%arg0) : (tensor<?x?x2xf32>) -> tensor<*xi32>
  %1 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %2 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %3 = "tf.GatherV2"(%0, %1, %2) : (tensor<*xi32>, tensor<i32>, tensor<i32>) -> tensor<*xi32>
  %4 = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
  %5 = "tf.AddV2"(%3, %4) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
  %6 = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
  %7 = "tf.FloorMod"(%5, %6) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
  %8 = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
  %9 = "tf.Sub"(%8, %7) : (tensor<i32>, tensor<*xi32>) -> tensor<*xi32>
  %10 = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
  %11 = "tf.FloorMod"(%9, %10) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
  %12 = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %13 = "tf.AddV2"(%11, %12) : (tensor<*xi32>, tensor<i32>) -> tensor<*xi32>
  %14 = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %15 = "tf.Pack"(%14, %13) {axis = 0} : (tensor<i32>, tensor<*xi32>) -> tensor<*xi32>
  %16 = "tf.Pack"(%15) {axis = 0} : (tensor<*xi32>) -> tensor<*xi32>
  %17 = "tf.Const"() {value = dense<[4]> : tensor<1xi32>} : () -> tensor<1xi32>
  %18 = "tf.SpaceToBatchND"(%arg0, %17, %16) : (tensor<?x?x2xf32>, tensor<1xi32>, tensor<*xi32>) -> tensor<*xf32>
  %19 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %20 = "tf.ExpandDims"(%18, %19) : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %21 = "tf.Const"() {value = dense<[[[[-2.25], [-2.0]], [[0.5], [1.5]]]]> : tensor<1x2x2x1xf32>} : () -> tensor<1x2x2x1xf32>
  %22 = "tf.Conv2D"(%20, %21) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<*xf32>, tensor<1x2x2x1xf32>) -> tensor<*xf32>
  %23 = "tf.Squeeze"(%22) {squeeze_dims = [1]} : (tensor<*xf32>) -> tensor<*xf32>
  %24 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %25 = "tf.Pack"(%24, %11) {axis = 0} : (tensor<i32>, tensor<*xi32>) -> tensor<*xi32>
  %26 = "tf.Pack"(%25) {axis = 0} : (tensor<*xi32>) -> tensor<*xi32>
  %27 = "tf.Const"() {value = dense<[4]> : tensor<1xi32>} : () -> tensor<1xi32>
  %28 = "tf.BatchToSpaceND"(%23, %27, %26) : (tensor<*xf32>, tensor<1xi32>, tensor<*xi32>) -> tensor<*xf32>
  return %28 : tensor<*xf32>
}
