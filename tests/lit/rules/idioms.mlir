// RUN: %opt %s --passes canonicalize | %check_all_ops %s

// CHECK-LABEL: @sigmoid(
// CHECK: "rn.map"{{.*}}<sigmoid :
func.func @sigmoid(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Neg"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %1 = "tf.Exp"(%0) : (tensor<*xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.AddV2"(%2, %1) : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %5 = "tf.RealDiv"(%4, %3) : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @swish(
// CHECK: "rn.map"{{.*}}<swish :
func.func @swish(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Sigmoid"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %1 = "tf.Mul"(%0, %arg0) : (tensor<*xf32>, tensor<2x4xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}

// CHECK-LABEL: @prelu(
// CHECK: "rn.map"{{.*}}<mul :
// CHECK: "rn.map"{{.*}}<less :
// CHECK: "rn.map"{{.*}}<select :
func.func @prelu(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Relu"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %1 = "tf.Neg"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %2 = "tf.Relu"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<[0.5, -2.0, 0.0, 0.1]> : tensor<4xf32>} : () -> tensor<4xf32>
  %4 = "tf.Mul"(%3, %2) : (tensor<4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %5 = "tf.AddV2"(%0, %4) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @hard_swish(
// CHECK: "rn.map"{{.*}}<hard_swish :
func.func @hard_swish(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.AddV2"(%arg0, %0) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %2 = "tf.Relu6"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<0.16666667> : tensor<f32>} : () -> tensor<f32>
  %4 = "tf.Mul"(%2, %3) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %5 = "tf.Mul"(%arg0, %4) : (tensor<2x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @hard_swish_keras3(
// CHECK: "rn.map"{{.*}}<hard_swish :
func.func @hard_swish_keras3(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.AddV2"(%arg0, %0) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %2 = "tf.Relu6"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  %3 = "tf.Mul"(%arg0, %2) : (tensor<2x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<6.0> : tensor<f32>} : () -> tensor<f32>
  %5 = "tf.RealDiv"(%3, %4) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  return %5 : tensor<*xf32>
}

// CHECK-LABEL: @gelu_erf(
// CHECK: "rn.map"{{.*}}<gelu :
func.func @gelu_erf(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Mul"(%0, %arg0) : (tensor<f32>, tensor<2x4xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<1.4142135> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.RealDiv"(%arg0, %2) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %4 = "tf.Erf"(%3) : (tensor<*xf32>) -> tensor<*xf32>
  %5 = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %6 = "tf.AddV2"(%5, %4) : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
  %7 = "tf.Mul"(%1, %6) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %7 : tensor<*xf32>
}

// CHECK-LABEL: @gelu_erfc(
// CHECK: "rn.map"{{.*}}<gelu :
func.func @gelu_erfc(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Mul"(%0, %arg0) : (tensor<f32>, tensor<2x4xf32>) -> tensor<*xf32>
  %2 = "tf.Neg"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<0.70710677> : tensor<f32>} : () -> tensor<f32>
  %4 = "tf.Mul"(%2, %3) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %5 = "tf.Erfc"(%4) : (tensor<*xf32>) -> tensor<*xf32>
  %6 = "tf.Mul"(%1, %5) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %6 : tensor<*xf32>
}

// CHECK-LABEL: @gelu_tanh(
// CHECK: "rn.map"{{.*}}<gelu_tanh :
func.func @gelu_tanh(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<3.0> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Pow"(%arg0, %0) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<0.044715> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.Mul"(%2, %1) : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
  %4 = "tf.AddV2"(%arg0, %3) : (tensor<2x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %5 = "tf.Const"() {value = dense<0.7978846> : tensor<f32>} : () -> tensor<f32>
  %6 = "tf.Mul"(%5, %4) : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
  %7 = "tf.Tanh"(%6) : (tensor<*xf32>) -> tensor<*xf32>
  %8 = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %9 = "tf.AddV2"(%8, %7) : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
  %10 = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %11 = "tf.Mul"(%10, %9) : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
  %12 = "tf.Mul"(%arg0, %11) : (tensor<2x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %12 : tensor<*xf32>
}

// CHECK-LABEL: @not_quite_gelu(
// CHECK: "rn.map"{{.*}}<mul :
// CHECK: "rn.map"{{.*}}<mul :
// CHECK: "rn.map"{{.*}}<erf :
// CHECK: "rn.map"{{.*}}<add :
// CHECK: "rn.map"{{.*}}<mul :
func.func @not_quite_gelu(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %1 = "tf.Mul"(%0, %arg0) : (tensor<f32>, tensor<2x4xf32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<0.707> : tensor<f32>} : () -> tensor<f32>
  %3 = "tf.Mul"(%arg0, %2) : (tensor<2x4xf32>, tensor<f32>) -> tensor<*xf32>
  %4 = "tf.Erf"(%3) : (tensor<*xf32>) -> tensor<*xf32>
  %5 = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %6 = "tf.AddV2"(%5, %4) : (tensor<f32>, tensor<*xf32>) -> tensor<*xf32>
  %7 = "tf.Mul"(%1, %6) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %7 : tensor<*xf32>
}

// CHECK-LABEL: @softmax(
// CHECK: "rn.softmax"{{.*}}log = false
func.func @softmax(%arg0: tensor<?x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.Max"(%arg0, %0) {keep_dims = true} : (tensor<?x4xf32>, tensor<i32>) -> tensor<*xf32>
  %2 = "tf.Sub"(%arg0, %1) : (tensor<?x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %3 = "tf.Exp"(%2) : (tensor<*xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %5 = "tf.Sum"(%3, %4) : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %6 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %7 = "tf.ExpandDims"(%5, %6) : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %8 = "tf.RealDiv"(%3, %7) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %8 : tensor<*xf32>
}

// CHECK-LABEL: @log_softmax(
// CHECK: "rn.softmax"{{.*}}log = true
func.func @log_softmax(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.Max"(%arg0, %0) {keep_dims = true} : (tensor<2x4xf32>, tensor<i32>) -> tensor<*xf32>
  %2 = "tf.Sub"(%arg0, %1) : (tensor<2x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %3 = "tf.Exp"(%2) : (tensor<*xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %5 = "tf.Sum"(%3, %4) {keep_dims = true} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %6 = "tf.Log"(%5) : (tensor<*xf32>) -> tensor<*xf32>
  %7 = "tf.Sub"(%2, %6) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %7 : tensor<*xf32>
}

// This one overflows where softmax does not.
// CHECK-LABEL: @unshifted_softmax(
// CHECK: "rn.map"{{.*}}<exp :
// CHECK: "rn.reduce"
// CHECK: "rn.map"{{.*}}<div :
func.func @unshifted_softmax(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Exp"(%arg0) : (tensor<2x4xf32>) -> tensor<*xf32>
  %1 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %2 = "tf.Sum"(%0, %1) {keep_dims = true} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %3 = "tf.RealDiv"(%0, %2) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}

// CHECK-LABEL: @layer_norm_plain(
// CHECK: "rn.norm"{{.*}}(%arg0
func.func @layer_norm_plain(%arg0: tensor<?x?x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.Mean"(%arg0, %0) {keep_dims = true} : (tensor<?x?x4xf32>, tensor<i32>) -> tensor<*xf32>
  %2 = "tf.Sub"(%arg0, %1) : (tensor<?x?x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %3 = "tf.Square"(%2) : (tensor<*xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %5 = "tf.Mean"(%3, %4) {keep_dims = true} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %6 = "tf.Const"() {value = dense<0.001> : tensor<f32>} : () -> tensor<f32>
  %7 = "tf.AddV2"(%5, %6) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %8 = "tf.Sqrt"(%7) : (tensor<*xf32>) -> tensor<*xf32>
  %9 = "tf.RealDiv"(%2, %8) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %10 = "tf.Const"() {value = dense<[-2.0, -1.5, -1.25, -0.75]> : tensor<4xf32>} : () -> tensor<4xf32>
  %11 = "tf.Mul"(%9, %10) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %12 = "tf.Const"() {value = dense<[0.5, 2.0, 1.5, 2.25]> : tensor<4xf32>} : () -> tensor<4xf32>
  %13 = "tf.AddV2"(%11, %12) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  return %13 : tensor<*xf32>
}

// CHECK-LABEL: @layer_norm_moments(
// CHECK: "rn.norm"{{.*}}(%arg0
func.func @layer_norm_moments(%arg0: tensor<?x?x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.Mean"(%arg0, %0) {keep_dims = true} : (tensor<?x?x4xf32>, tensor<i32>) -> tensor<*xf32>
  %2 = "tf.StopGradient"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  %3 = "tf.SquaredDifference"(%arg0, %2) : (tensor<?x?x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %5 = "tf.Mean"(%3, %4) {keep_dims = true} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %6 = "tf.Const"() {value = dense<0.001> : tensor<f32>} : () -> tensor<f32>
  %7 = "tf.AddV2"(%5, %6) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %8 = "tf.Rsqrt"(%7) : (tensor<*xf32>) -> tensor<*xf32>
  %9 = "tf.Const"() {value = dense<[-1.5, 1.25, 1.5, -2.25]> : tensor<4xf32>} : () -> tensor<4xf32>
  %10 = "tf.Mul"(%8, %9) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %11 = "tf.Mul"(%arg0, %10) : (tensor<?x?x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %12 = "tf.Mul"(%1, %10) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %13 = "tf.Const"() {value = dense<[1.0, 2.0, 1.25, -0.25]> : tensor<4xf32>} : () -> tensor<4xf32>
  %14 = "tf.Sub"(%13, %12) : (tensor<4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %15 = "tf.AddV2"(%11, %14) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %15 : tensor<*xf32>
}

// CHECK-LABEL: @layer_norm_keras3(
// CHECK: "rn.norm"{{.*}}(%arg0
func.func @layer_norm_keras3(%arg0: tensor<?x?x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.Mean"(%arg0, %0) {keep_dims = true} : (tensor<?x?x4xf32>, tensor<i32>) -> tensor<*xf32>
  %2 = "tf.Square"(%arg0) : (tensor<?x?x4xf32>) -> tensor<*xf32>
  %3 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %4 = "tf.Mean"(%2, %3) {keep_dims = true} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %5 = "tf.Square"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  %6 = "tf.Sub"(%4, %5) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %7 = "tf.Const"() {value = dense<0.001> : tensor<f32>} : () -> tensor<f32>
  %8 = "tf.AddV2"(%6, %7) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %9 = "tf.Rsqrt"(%8) : (tensor<*xf32>) -> tensor<*xf32>
  %10 = "tf.Const"() {value = dense<[-0.25, -2.0, -0.25, -1.25]> : tensor<4xf32>} : () -> tensor<4xf32>
  %11 = "tf.Mul"(%9, %10) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %12 = "tf.Mul"(%arg0, %11) : (tensor<?x?x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %13 = "tf.Neg"(%1) : (tensor<*xf32>) -> tensor<*xf32>
  %14 = "tf.Mul"(%13, %11) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %15 = "tf.Const"() {value = dense<[-1.0, 0.25, 0.25, 0.5]> : tensor<4xf32>} : () -> tensor<4xf32>
  %16 = "tf.AddV2"(%14, %15) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %17 = "tf.AddV2"(%12, %16) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %17 : tensor<*xf32>
}

// CHECK-LABEL: @layer_norm_fused(
// CHECK: "rn.norm"{{.*}}(%arg0
func.func @layer_norm_fused(%arg0: tensor<?x?x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Shape"(%arg0) : (tensor<?x?x4xf32>) -> tensor<*xi32>
  %1 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %2 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %3 = "tf.GatherV2"(%0, %1, %2) : (tensor<*xi32>, tensor<i32>, tensor<i32>) -> tensor<*xi32>
  %4 = "tf.Shape"(%arg0) : (tensor<?x?x4xf32>) -> tensor<*xi32>
  %5 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %6 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %7 = "tf.GatherV2"(%4, %5, %6) : (tensor<*xi32>, tensor<i32>, tensor<i32>) -> tensor<*xi32>
  %8 = "tf.Mul"(%3, %7) : (tensor<*xi32>, tensor<*xi32>) -> tensor<*xi32>
  %9 = "tf.Pack"(%8) {axis = 0} : (tensor<*xi32>) -> tensor<*xi32>
  %10 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %11 = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
  %12 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %13 = "tf.Pack"(%10, %8, %11, %12) {axis = 0} : (tensor<i32>, tensor<*xi32>, tensor<i32>, tensor<i32>) -> tensor<*xi32>
  %14 = "tf.Reshape"(%arg0, %13) : (tensor<?x?x4xf32>, tensor<*xi32>) -> tensor<*xf32>
  %15 = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %16 = "tf.Fill"(%9, %15) : (tensor<*xi32>, tensor<f32>) -> tensor<*xf32>
  %17 = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %18 = "tf.Fill"(%9, %17) : (tensor<*xi32>, tensor<f32>) -> tensor<*xf32>
  %19 = "tf.Const"() {value = dense<[]> : tensor<0xf32>} : () -> tensor<0xf32>
  %20 = "tf.Const"() {value = dense<[]> : tensor<0xf32>} : () -> tensor<0xf32>
  %21:6 = "tf.FusedBatchNormV3"(%14, %16, %18, %19, %20) {data_format = "NCHW", epsilon = 1.000000e-03 : f32, is_training = true} : (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<0xf32>, tensor<0xf32>) -> (tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>, tensor<*xf32>)
  %22 = "tf.Shape"(%arg0) : (tensor<?x?x4xf32>) -> tensor<*xi32>
  %23 = "tf.Reshape"(%21#0, %22) : (tensor<*xf32>, tensor<*xi32>) -> tensor<*xf32>
  %24 = "tf.Const"() {value = dense<[-0.75, 1.5, 1.75, 1.0]> : tensor<4xf32>} : () -> tensor<4xf32>
  %25 = "tf.Mul"(%23, %24) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  %26 = "tf.Const"() {value = dense<[1.0, 1.75, 2.25, -1.5]> : tensor<4xf32>} : () -> tensor<4xf32>
  %27 = "tf.AddV2"(%25, %26) : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  return %27 : tensor<*xf32>
}

// The fused form, as LiteRT's converter takes it apart.
// CHECK-LABEL: @layer_norm_converted(
// CHECK: "rn.norm"{{.*}}(%arg0
func.func @layer_norm_converted(%arg0: tensor<2x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<[1, 2, 4, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %1 = "tf.Reshape"(%arg0, %0) : (tensor<2x4xf32>, tensor<4xi32>) -> tensor<*xf32>
  %2 = "tf.Const"() {value = dense<[0, 2, 3]> : tensor<3xi32>} : () -> tensor<3xi32>
  %3 = "tf.Mean"(%1, %2) : (tensor<*xf32>, tensor<3xi32>) -> tensor<*xf32>
  %4 = "tf.Const"() {value = dense<[1, 2, 1, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %5 = "tf.Reshape"(%3, %4) : (tensor<*xf32>, tensor<4xi32>) -> tensor<*xf32>
  %6 = "tf.SquaredDifference"(%1, %5) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %7 = "tf.Const"() {value = dense<[0, 2, 3]> : tensor<3xi32>} : () -> tensor<3xi32>
  %8 = "tf.Mean"(%6, %7) : (tensor<*xf32>, tensor<3xi32>) -> tensor<*xf32>
  %9 = "tf.Const"() {value = dense<0.001> : tensor<f32>} : () -> tensor<f32>
  %10 = "tf.AddV2"(%8, %9) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %11 = "tf.Rsqrt"(%10) : (tensor<*xf32>) -> tensor<*xf32>
  %12 = "tf.Const"() {value = dense<[1, 2, 1, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %13 = "tf.Reshape"(%11, %12) : (tensor<*xf32>, tensor<4xi32>) -> tensor<*xf32>
  %14 = "tf.Mul"(%1, %13) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %15 = "tf.Mul"(%3, %11) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %16 = "tf.Const"() {value = dense<[0.0, 0.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %17 = "tf.Sub"(%16, %15) : (tensor<2xf32>, tensor<*xf32>) -> tensor<*xf32>
  %18 = "tf.Const"() {value = dense<[1, 2, 1, 1]> : tensor<4xi32>} : () -> tensor<4xi32>
  %19 = "tf.Reshape"(%17, %18) : (tensor<*xf32>, tensor<4xi32>) -> tensor<*xf32>
  %20 = "tf.AddV2"(%14, %19) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %21 = "tf.Const"() {value = dense<[2, 4]> : tensor<2xi32>} : () -> tensor<2xi32>
  %22 = "tf.Reshape"(%20, %21) : (tensor<*xf32>, tensor<2xi32>) -> tensor<*xf32>
  return %22 : tensor<*xf32>
}

// CHECK-LABEL: @layer_norm_corrected_variance(
// CHECK: "rn.norm"{{.*}}(%arg0
func.func @layer_norm_corrected_variance(%arg0: tensor<?x?x4xf32>) -> (tensor<*xf32>) {
  %0 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.Mean"(%arg0, %0) {keep_dims = true} : (tensor<?x?x4xf32>, tensor<i32>) -> tensor<*xf32>
  %2 = "tf.Sub"(%arg0, %1) : (tensor<?x?x4xf32>, tensor<*xf32>) -> tensor<*xf32>
  %3 = "tf.Square"(%2) : (tensor<*xf32>) -> tensor<*xf32>
  %4 = "tf.Mean"(%3, %0) {keep_dims = true} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %5 = "tf.Mean"(%2, %0) {keep_dims = true} : (tensor<*xf32>, tensor<i32>) -> tensor<*xf32>
  %6 = "tf.Square"(%5) : (tensor<*xf32>) -> tensor<*xf32>
  %7 = "tf.Sub"(%4, %6) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %8 = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  %9 = "tf.Maximum"(%7, %8) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %10 = "tf.Const"() {value = dense<0.001> : tensor<f32>} : () -> tensor<f32>
  %11 = "tf.AddV2"(%9, %10) : (tensor<*xf32>, tensor<f32>) -> tensor<*xf32>
  %12 = "tf.Rsqrt"(%11) : (tensor<*xf32>) -> tensor<*xf32>
  %13 = "tf.Mul"(%2, %12) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %13 : tensor<*xf32>
}
