// RUN: %opt %s --passes decompose-lists | %check %s

// A list from outside keeps the type of its elements.
// CHECK-LABEL: @pushed
// CHECK: return {{.*}} : tensor<!tf_type.variant<tensor<2xf32>, tensor<?x?xi1>>>
func.func @pushed(%list: tensor<!tf_type.variant<tensor<2xf32>>>) -> tensor<!tf_type.variant> {
  %x = "tf.Source"() : () -> tensor<2xf32>
  %more = "tf.TensorListPushBack"(%list, %x) : (tensor<!tf_type.variant<tensor<2xf32>>>, tensor<2xf32>) -> tensor<!tf_type.variant>
  return %more : tensor<!tf_type.variant>
}
