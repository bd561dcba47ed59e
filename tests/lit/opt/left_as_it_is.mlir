// RUN: %opt %s --passes canonicalize 2>%t | %opt - | %check %s
// RUN: %check %s --check-prefix=NOTE < %t
// RUN: %opt %s --passes lower --elide 1 2>%t | %opt - | %check %s --check-prefix=ELIDED

// A function that cannot be tidied keeps its body, and what that calls.
// NOTE: @outside is left as it is: {{.*}}calls "declared"
// CHECK-LABEL: @outside
// CHECK-NOT: rn.fault
// CHECK: call @inner
func.func @outside(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = func.call @inner(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: @whole
// CHECK: rn.map
// ELIDED: "rn.const"() {value = dense_resource<__elided__>
func.func @whole(%x: tensor<2xf32>) -> tensor<2xf32> {
  %w = "tf.Const"() {value = dense<[2.0, 3.0]> : tensor<2xf32>} : () -> tensor<2xf32>
  %y = "tf.Mul"(%x, %w) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK: func.func private @inner
// CHECK: func.func private @declared
func.func private @inner(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = func.call @declared(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
func.func private @declared(tensor<2xf32>) -> tensor<2xf32>
