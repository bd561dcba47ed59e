// RUN: %opt %s --passes decompose-lists | %check %s

// A list from outside keeps the type of its elements, and becomes a tensor too.
// CHECK-LABEL: @pushed
// CHECK-SAME: (%arg0: tensor<?x2xf32>) -> tensor<?x2xf32>
// CHECK: rn.concat
func.func @pushed(%list: tensor<!tf_type.variant<tensor<2xf32>>>) -> tensor<!tf_type.variant> {
  %x = "tf.Source"() : () -> tensor<2xf32>
  %more = "tf.TensorListPushBack"(%list, %x) : (tensor<!tf_type.variant<tensor<2xf32>>>, tensor<2xf32>) -> tensor<!tf_type.variant>
  return %more : tensor<!tf_type.variant>
}
