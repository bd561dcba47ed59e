// RUN: %opt %s --passes optimize | %check %s

// The lists and the counter go, and the input's half of the product leaves the loop.
// CHECK-NOT: rn.list
// CHECK: "rn.dot"
// CHECK: "rn.scan"
// CHECK-NOT: rn.concat
// CHECK: "rn.dot"{{.*}}(tensor<1x2xf32>, tensor<2x2xf32>
// CHECK-NOT: rn.update_slice
// CHECK: return {{.*}} : tensor<?x1x2xf32>
func.func @main(%x: tensor<?x1x1xf32>) -> tensor<*xf32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %h = "tf.Const"() {value = dense<0.0> : tensor<1x2xf32>} : () -> tensor<1x2xf32>
  %w = "tf.Const"() {value = dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>} : () -> tensor<3x2xf32>
  %rows = "tf.TensorListFromTensor"(%x, %any) : (tensor<?x1x1xf32>, tensor<i32>) -> tensor<!tf_type.variant>
  %count = "tf.TensorListLength"(%rows) : (tensor<!tf_type.variant>) -> tensor<i32>
  %empty = "tf.TensorListReserve"(%any, %count) : (tensor<i32>, tensor<i32>) -> tensor<!tf_type.variant<tensor<*xf32>>>
  %loop:3 = "tf.WhileRegion"(%zero, %h, %empty) ({
  ^bb0(%i: tensor<i32>, %state: tensor<1x2xf32>, %out: tensor<!tf_type.variant<tensor<*xf32>>>):
    %more = "tf.Less"(%i, %count) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>, %state: tensor<1x2xf32>, %out: tensor<!tf_type.variant<tensor<*xf32>>>):
    %row = "tf.TensorListGetItem"(%rows, %i, %any) : (tensor<!tf_type.variant>, tensor<i32>, tensor<i32>) -> tensor<*xf32>
    %both = "tf.ConcatV2"(%row, %state, %one) : (tensor<*xf32>, tensor<1x2xf32>, tensor<i32>) -> tensor<*xf32>
    %sum = "tf.MatMul"(%both, %w) : (tensor<*xf32>, tensor<3x2xf32>) -> tensor<1x2xf32>
    %next = "tf.Tanh"(%sum) : (tensor<1x2xf32>) -> tensor<1x2xf32>
    %filled = "tf.TensorListSetItem"(%out, %i, %next) : (tensor<!tf_type.variant<tensor<*xf32>>>, tensor<i32>, tensor<1x2xf32>) -> tensor<!tf_type.variant<tensor<*xf32>>>
    %j = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    "tf.Yield"(%j, %next, %filled) : (tensor<i32>, tensor<1x2xf32>, tensor<!tf_type.variant<tensor<*xf32>>>) -> ()
  }) : (tensor<i32>, tensor<1x2xf32>, tensor<!tf_type.variant<tensor<*xf32>>>) -> (tensor<i32>, tensor<1x2xf32>, tensor<!tf_type.variant<tensor<*xf32>>>)
  %y = "tf.TensorListStack"(%loop#2, %any) : (tensor<!tf_type.variant<tensor<*xf32>>>, tensor<i32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
