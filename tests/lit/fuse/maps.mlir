// RUN: %opt %s --passes lower,fuse-maps | %check_all_ops %s

!v = tensor<3x4xf32>
!row = tensor<4xf32>

// A value that is also used later becomes a second result.
// CHECK-LABEL: @two_results
// CHECK: %0:2 = "rn.map"(%arg0, %arg1){{.*}}mul{{.*}}tanh
func.func @two_results(%a: !v, %b: !v) -> (!v, !v) {
  %0 = "tf.Mul"(%a, %b) : (!v, !v) -> !v
  %1 = "tf.Tanh"(%0) : (!v) -> !v
  return %0, %1 : !v, !v
}

// A row is not computed again for each use.
// CHECK-LABEL: @broadcast_producer
// CHECK: "rn.map"(%arg1){{.*}}tanh
// CHECK: "rn.map"(%arg0, %0){{.*}}mul
func.func @broadcast_producer(%a: !v, %b: !row) -> !v {
  %0 = "tf.Tanh"(%b) : (!row) -> !row
  %1 = "tf.Mul"(%a, %0) : (!v, !row) -> !v
  return %1 : !v
}

// An op that stands between two maps keeps them apart.
// CHECK-LABEL: @op_between
// CHECK: "rn.map"(%arg0){{.*}}tanh
// CHECK: "rn.softmax"
// CHECK: "rn.map"(%0, %1){{.*}}mul
func.func @op_between(%a: !v) -> !v {
  %0 = "tf.Tanh"(%a) : (!v) -> !v
  %1 = "tf.Softmax"(%0) : (!v) -> !v
  %2 = "tf.Mul"(%0, %1) : (!v, !v) -> !v
  return %2 : !v
}
