// RUN: not %opt %s --passes lower 2>&1 | %check --strict-whitespace %s
// RUN: not %runnel run %s 2>&1 | %check --strict-whitespace %s

func.func @main(%x: tensor<2xf32>, %y: tensor<3xf32>) -> tensor<2xf32> {
  // CHECK: type_error.mlir:[[@LINE+3]]:8{{.*}}do not broadcast
  // CHECK-NEXT: {{^}}  %0 = "tf.AddV2"
  // CHECK-NEXT: {{^}}       ^
  %0 = "tf.AddV2"(%x, %y) : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
