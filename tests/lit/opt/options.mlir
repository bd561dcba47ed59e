// RUN: %opt %s --passes canonicalize --log-rules --time-passes 2>&1 | %check %s
// RUN: %opt %s --passes canonicalize --print-after-all 2>&1 | %check --check-prefix AFTER %s
// RUN: %opt --list-passes | %check --check-prefix LIST %s
// RUN: sh -c '%opt %s --passes nonsense 2> /dev/null; test $? = 2'
// RUN: %opt - < /dev/null | %check --check-prefix EMPTY %s

// CHECK: @unknown is lowered in part: {{.*}}Mystery
// CHECK: rule times_one at scale
// CHECK: ms canonicalize
// AFTER: // After lower
// AFTER: // After canonicalize
// LIST: canonicalize
// LIST: fuse
// EMPTY: module {

// CHECK-LABEL: func.func @known
// CHECK-NEXT: return %arg0
func.func @known(%x: tensor<2xf32>) -> tensor<2xf32> {
  %one = arith.constant dense<1.0> : tensor<f32>
  %0 = "tf.Mul"(%x, %one) : (tensor<2xf32>, tensor<f32>) -> tensor<2xf32> loc("scale")
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: func.func @unknown
// CHECK-NEXT: "tf.Mystery"
func.func @unknown(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Mystery"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
