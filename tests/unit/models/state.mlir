// A table, a variable, a list, and sizes that depend on data.
!words = tensor<?x!tf_type.string>
!table = tensor<!tf_type.resource>
!total = tensor<!tf_type.resource<tensor<?xi64>>>
!list = tensor<!tf_type.variant<tensor<*xi64>>>

func.func @main(%words: !words) -> (tensor<*xi64>, tensor<*xi64>) {
  %none = "tf.Const"() {value = dense<-1> : tensor<i64>} : () -> tensor<i64>
  %table = "tf.MutableHashTableV2"()
      {shared_name = "t", key_dtype = !tf_type.string, value_dtype = i64} : () -> !table
  %ids = "tf.StringToHashBucketFast"(%words) {num_buckets = 99 : i64} : (!words) -> tensor<?xi64>
  "tf.LookupTableInsertV2"(%table, %words, %ids) : (!table, !words, tensor<?xi64>) -> ()
  %found = "tf.LookupTableFindV2"(%table, %words, %none)
      : (!table, !words, tensor<i64>) -> tensor<*xi64>
  %unique:2 = "tf.Unique"(%found) : (tensor<*xi64>) -> (tensor<*xi64>, tensor<*xi32>)

  %total = "tf.VarHandleOp"() {shared_name = "v"} : () -> !total
  "tf.AssignVariableOp"(%total, %unique#0) : (!total, tensor<*xi64>) -> ()
  "tf.AssignAddVariableOp"(%total, %unique#0) : (!total, tensor<*xi64>) -> ()
  %read = "tf.ReadVariableOp"(%total) : (!total) -> tensor<*xi64>

  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.TensorListFromTensor"(%ids, %any) : (tensor<?xi64>, tensor<i32>) -> !list
  %1 = "tf.TensorListPushBack"(%0, %none) : (!list, tensor<i64>) -> !list
  %stacked = "tf.TensorListStack"(%1, %any) : (!list, tensor<i32>) -> tensor<*xi64>
  return %read, %stacked : tensor<*xi64>, tensor<*xi64>
}
