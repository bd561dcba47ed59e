// RUN: %opt %s --passes decompose | %check_all_ops %s

!v = tensor<2xf32>
!picture = tensor<1x2x2x2xf32>

// CHECK-LABEL: @add_n
// CHECK: %0 = "rn.map"(%arg0, %arg1)
// CHECK: %1 = "rn.map"(%arg2, %arg3)
// CHECK: "rn.map"(%0, %1)
func.func @add_n(%a: !v, %b: !v, %c: !v, %d: !v) -> !v {
  %0 = "tf.AddN"(%a, %b, %c, %d) : (!v, !v, !v, !v) -> !v
  return %0 : !v
}

// CHECK-LABEL: @batch_norm
// CHECK: "rn.map"(%arg0, {{.*}}<mul :
// CHECK: "rn.map"{{.*}}<add :
func.func @batch_norm(%x: !picture) -> !picture {
  %c = arith.constant dense<[2.0, 3.0]> : !v
  %0:5 = "tf.FusedBatchNorm"(%x, %c, %c, %c, %c) {is_training = false} : (!picture, !v, !v, !v, !v) -> (!picture, !v, !v, !v, !v)
  return %0#0 : !picture
}

// CHECK-LABEL: @program
// CHECK: "rn.map"(%arg0, %arg0) {program = #rn.program<mul : f32>}
// CHECK: "rn.map"(%0) {program = #rn.program<tanh : f32>}
func.func @program(%x: !v) -> !v {
  %0 = "rn.map"(%x) {program = #rn.program<(r0) r1 = mul(r0, r0) : f32, r2 = tanh(r1) : f32 -> r2>} : (!v) -> !v
  return %0 : !v
}
