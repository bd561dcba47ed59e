// RUN: %opt %s --passes canonicalize | %check_all_ops %s

// CHECK-LABEL: @identities(
// CHECK: return %arg0
func.func @identities(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Mul"(%0, %arg0) : (tensor<f32>, tensor<2x4xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.RealDiv"(%1, %2) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %5 = "tf.AddV2"(%3, %4) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %6 = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %7 = "tf.Sub"(%5, %6) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %8 = "tf.Neg"(%7) : (tensor<*xf32>) -> tensor<*xf32>
  %9 = "tf.Neg"(%8) : (tensor<*xf32>) -> tensor<*xf32>
  return %9 : tensor<*xf32>
}

// CHECK-LABEL: @size_of_negation(
// CHECK: "rn.map"(%arg0){{.*}}<abs :
func.func @size_of_negation(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Neg"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %1 = "tf.Abs"(%0) : (tensor<*xf32>) -> tensor<*xf32>
  %2 = "tf.Abs"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// The ones widen the result, so they stay.
// CHECK-LABEL: @ones_that_broadcast(
// CHECK: "rn.map"{{.*}}<mul :
func.func @ones_that_broadcast(%arg0: tensor<2x1xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[[1.0, 1.0, 1.0]]> : tensor<1x3xf32>} : () -> tensor<1x3xf32>
  %1 = "tf.Mul"(%arg0, %0) : (tensor<2x1xf32>, tensor<1x3xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// CHECK-LABEL: @add_n_of_zeros(
// CHECK: return %arg0
func.func @add_n_of_zeros(%arg0: tensor<?x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.AddN"(%arg0) : (tensor<?x4xf32>) -> tensor<*xf32>
  %1 = "tf.ZerosLike"(%arg0) : (tensor<?x4xf32>) -> tensor<*xf32>
  %2 = "tf.AddN"(%0, %1) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// CHECK-LABEL: @logic(
// CHECK: return %arg0, %arg1
func.func @logic(%arg0: tensor<2xi1>, %arg1: tensor<2x4xf32>, %arg2: tensor<2x4xf32>) -> (tensor<*xi1>, tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<true> : tensor<i1>} : () -> tensor<i1>
  %1 = "tf.LogicalAnd"(%arg0, %0) : (tensor<2xi1>, tensor<i1>) -> tensor<*xi1>
  %2 = "tf.Const"() {value = dense<true> : tensor<i1>} : () -> tensor<i1>
  %3 = "tf.SelectV2"(%2, %arg1, %arg2) : (tensor<i1>, tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  return %1, %3 : tensor<*xi1>, tensor<*xf32>
}

// A third is not exact, so that division stays.
// CHECK-LABEL: @exact_constants(
// CHECK: "rn.map"{{.*}}<add :
// CHECK: "rn.map"{{.*}}<mul :
// CHECK: "rn.map"{{.*}}<div :
func.func @exact_constants(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Sub"(%arg0, %0) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<8.0> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.RealDiv"(%1, %2) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %5 = "tf.RealDiv"(%3, %4) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @powers(
// CHECK: "rn.map"{{.*}}<mul :
// CHECK: "rn.map"{{.*}}<mul :
// CHECK: "rn.map"{{.*}}<mul :
// CHECK: "rn.map"{{.*}}<rsqrt :
func.func @powers(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Pow"(%arg1, %0) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.Pow"(%arg0, %2) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %4 = "tf.Sqrt"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %5 = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %6 = "tf.RealDiv"(%5, %4) : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
  return %1, %3, %6 : tensor<*xf32>, tensor<*xf32>, tensor<*xf32>
}

// Only the round trip that loses nothing goes.
// CHECK-LABEL: @casts(
// CHECK: "rn.map"{{.*}}<cast :
// CHECK: "rn.map"{{.*}}<cast :
// CHECK: return %arg0
func.func @casts(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %0 = "tf.Cast"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf64>
  %1 = "tf.Cast"(%0) : (tensor<*xf64>) -> tensor<*xf32>
  %2 = "tf.Cast"(%arg0) : (tensor<2x4xf32>) -> tensor<*xi32>
  %3 = "tf.Cast"(%2) : (tensor<*xi32>) -> tensor<*xf32>
  return %1, %3 : tensor<*xf32>, tensor<*xf32>
}

// CHECK-LABEL: @equal_ops_merge(
// CHECK: "rn.map"{{.*}}<tanh :
// CHECK: "rn.map"{{.*}}<add :
func.func @equal_ops_merge(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Tanh"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %1 = "tf.Tanh"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %2 = "tf.AddV2"(%0, %1) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}

// CHECK-LABEL: @sizes_come_from_inputs(
// CHECK: "rn.map"{{.*}}<tanh :
// CHECK: "rn.dim"{{.*}}(%arg0)
// CHECK: "rn.map"{{.*}}<cast :
func.func @sizes_come_from_inputs(%arg0: tensor<?x4xf32>) -> (tensor<*xf32>, tensor<*xi32>) {
  %0 = "tf.Tanh"(%arg0) : (tensor<?x4xf32>) -> tensor<*xf32>
  %1 = "tf.Shape"(%0) : (tensor<*xf32>) -> tensor<*xi32>
  %2 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %3 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %4 = "tf.GatherV2"(%1, %2, %3) : (tensor<*xi32>, tensor<i32>, tensor<i32>) -> tensor<*xi32>
  return %0, %4 : tensor<*xf32>, tensor<*xi32>
}

// CHECK-LABEL: @sizes_agree(
// CHECK: return %0
func.func @sizes_agree(%arg0: tensor<?x4xf32>) -> (tensor<*xi1>) {
  %0 = "tf.Tanh"(%arg0) : (tensor<?x4xf32>) -> tensor<*xf32>
  %1 = "tf.Shape"(%0) : (tensor<*xf32>) -> tensor<*xi32>
  %2 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %3 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %4 = "tf.GatherV2"(%1, %2, %3) : (tensor<*xi32>, tensor<i32>, tensor<i32>) -> tensor<*xi32>
  %5 = "tf.Shape"(%arg0) : (tensor<?x4xf32>) -> tensor<*xi32>
  %6 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %7 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %8 = "tf.GatherV2"(%5, %6, %7) : (tensor<*xi32>, tensor<i32>, tensor<i32>) -> tensor<*xi32>
  %9 = "tf.Equal"(%4, %8) : (tensor<*xi32>, tensor<*xi32>) -> tensor<*xi1>
  return %9 : tensor<*xi1>
}

// CHECK-LABEL: @broadcasts(
// CHECK: "rn.map"{{.*}}<mul :
func.func @broadcasts(%arg0: tensor<?x4xf32>, %arg1: tensor<4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[1, 4]> : tensor<2xi32>} : () -> tensor<2xi32>
  %1 = "tf.BroadcastTo"(%arg1, %0) : (tensor<4xf32>, tensor<2xi32>) -> tensor<*xf32>
  %2 = "tf.Shape"(%arg0) : (tensor<?x4xf32>) -> tensor<*xi32>
  %3 = "tf.BroadcastTo"(%1, %2) : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
  %4 = "tf.Mul"(%arg0, %3) : (tensor<?x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %4 : tensor<*xf32>
}

// CHECK-LABEL: @moved_fill(
// CHECK: "rn.dim"
// CHECK: "rn.broadcast"
func.func @moved_fill(%arg0: tensor<?x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Shape"(%arg0) : (tensor<?x4xf32>) -> tensor<*xi32>
  %1 = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %2 = "tf.Fill"(%0, %1) : (tensor<*xi32>, tensor<f32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<[1, 0]> : tensor<2xi32>} : () -> tensor<2xi32>
  %4 = "tf.Transpose"(%2, %3) : (tensor<*xf32>, tensor<2xi32>) -> tensor<*xf32>
  return %4 : tensor<*xf32>
}

// CHECK-LABEL: @concats(
// CHECK: "rn.concat"{{.*}}(%arg0, %arg1, %arg0)
// CHECK: "rn.concat"{{.*}}axis = 0
func.func @concats(%arg0: tensor<2x4xf32>, %arg1: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.ConcatV2"(%arg0, %arg1, %0) : (tensor<2x4xf32>, tensor<2x4xf32>, tensor<i32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %3 = "tf.ConcatV2"(%1, %arg0, %2) : (tensor<*xf32>, tensor<2x4xf32>, tensor<i32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %5 = "tf.ConcatV2"(%3, %3, %4) : (tensor<*xf32>, tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @clamp(
// CHECK: "rn.map"(%arg0{{.*}}<max :
// CHECK: "rn.map"{{.*}}<min :
func.func @clamp(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Minimum"(%arg0, %0) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<-1.0> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.Maximum"(%1, %2) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// The order decides which bound wins.
// CHECK-LABEL: @crossed_bounds(
// CHECK: "rn.map"(%arg0{{.*}}<min :
// CHECK: "rn.map"{{.*}}<max :
func.func @crossed_bounds(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Minimum"(%arg0, %0) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.Maximum"(%1, %2) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}
