// The model that the request targets serve: a signature for each kind of request.
module attributes {tf_saved_model.semantics} {
  func.func @one(%x: tensor<?x2xf32> {tf_saved_model.index_path = ["x"]})
      -> (tensor<?x2xf32> {tf_saved_model.index_path = ["y"]})
      attributes {tf_saved_model.exported_names = ["serving_default"]} {
    %y = "tf.Neg"(%x) : (tensor<?x2xf32>) -> tensor<?x2xf32>
    return %y : tensor<?x2xf32>
  }
  func.func @many(%b: tensor<*xi1> {tf_saved_model.index_path = ["b"]},
                  %h: tensor<?xf16> {tf_saved_model.index_path = ["h"]},
                  %i: tensor<?x?xi64> {tf_saved_model.index_path = ["i"]},
                  %s: tensor<?x!tf_type.string> {tf_saved_model.index_path = ["s"]},
                  %u: tensor<?xui8> {tf_saved_model.index_path = ["u"]})
      -> (tensor<*xi1> {tf_saved_model.index_path = ["b"]},
          tensor<?xf16> {tf_saved_model.index_path = ["h"]},
          tensor<?x?xi64> {tf_saved_model.index_path = ["i"]},
          tensor<?x!tf_type.string> {tf_saved_model.index_path = ["s"]},
          tensor<?x!tf_type.string> {tf_saved_model.index_path = ["s_bytes"]},
          tensor<?xui8> {tf_saved_model.index_path = ["u"]})
      attributes {tf_saved_model.exported_names = ["many"]} {
    return %b, %h, %i, %s, %s, %u : tensor<*xi1>, tensor<?xf16>, tensor<?x?xi64>,
        tensor<?x!tf_type.string>, tensor<?x!tf_type.string>, tensor<?xui8>
  }
  func.func @examples(%x: tensor<?x!tf_type.string> {tf_saved_model.index_path = ["inputs"]})
      -> (tensor<?x1x!tf_type.string> {tf_saved_model.index_path = ["classes"]},
          tensor<?x1xf32> {tf_saved_model.index_path = ["scores"]},
          tensor<?x1xf32> {tf_saved_model.index_path = ["outputs"]})
      attributes {tf_saved_model.exported_names = ["examples"]} {
    %axis = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %0 = "tf.ExpandDims"(%x, %axis)
        : (tensor<?x!tf_type.string>, tensor<i32>) -> tensor<?x1x!tf_type.string>
    %1 = "tf.StringLength"(%0) : (tensor<?x1x!tf_type.string>) -> tensor<?x1xi32>
    %2 = "tf.Cast"(%1) : (tensor<?x1xi32>) -> tensor<?x1xf32>
    return %0, %2, %2 : tensor<?x1x!tf_type.string>, tensor<?x1xf32>, tensor<?x1xf32>
  }
}
