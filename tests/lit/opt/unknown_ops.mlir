// RUN: %opt %s --passes decompose-optionals,decompose-lists 2>%t | %check %s --implicit-check-not=variant
// RUN: %check %s --check-prefix=NOTE < %t
// RUN: %opt %s --passes fuse 2>%t | %check %s --check-prefix=FUSED
// RUN: not %opt %s --passes decompose-lists,lower 2>&1 | %check %s --check-prefix=NAMED
// RUN: not %runnel run %s --signature rows 2>&1 | %check %s --check-prefix=NAMED

// NOTE: @rows is lowered in part: 2 ops are not supported: Source {{.*}}, Sink
// NOTE: @maybe is lowered in part
// NOTE: @trips is lowered in part
// NOTE: @unranked is left as it is: {{.*}}Source
// NAMED: {{^}}runnel: {{[^@]*}}2 ops are not supported: Source {{.*}}, Sink

// CHECK-LABEL: @rows
// CHECK: %[[ROW:.*]] = "tf.Source"() {seed = 7 : i64} : () -> tensor<3xf32>
// CHECK: "rn.reshape"(%[[ROW]]
// CHECK: %[[ALL:.*]] = "rn.update_slice"
// CHECK: "tf.Sink"(%[[ALL]]) : (tensor<4x3xf32>) -> ()
// CHECK: return %[[ALL]] : tensor<4x3xf32>
func.func @rows(%i: tensor<i32>) -> tensor<*xf32> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %four = "tf.Const"() {value = dense<4> : tensor<i32>} : () -> tensor<i32>
  %row = "tf.Source"() {seed = 7} : () -> tensor<3xf32>
  %blank = "tf.TensorListReserve"(%any, %four) {element_dtype = f32} : (tensor<i32>, tensor<i32>) -> tensor<!tf_type.variant>
  %list = "tf.TensorListSetItem"(%blank, %i, %row) : (tensor<!tf_type.variant>, tensor<i32>, tensor<3xf32>) -> tensor<!tf_type.variant>
  %all = "tf.TensorListStack"(%list, %any) : (tensor<!tf_type.variant>, tensor<i32>) -> tensor<*xf32>
  "tf.Sink"(%all) : (tensor<*xf32>) -> ()
  return %all : tensor<*xf32>
}

// CHECK-LABEL: @maybe
// CHECK: "rn.case"
// CHECK: "tf.Source"() : () -> tensor<?x2xf32>
// CHECK: "rn.assert"
// CHECK: return {{.*}} : tensor<?x2xf32>
func.func @maybe(%p: tensor<i1>) -> tensor<*xf32> {
  %optional = "tf.IfRegion"(%p) ({
    %x = "tf.Source"() : () -> tensor<?x2xf32>
    %some = "tf.OptionalFromValue"(%x) : (tensor<?x2xf32>) -> tensor<!tf_type.variant>
    "tf.Yield"(%some) : (tensor<!tf_type.variant>) -> ()
  }, {
    %none = "tf.OptionalNone"() : () -> tensor<!tf_type.variant>
    "tf.Yield"(%none) : (tensor<!tf_type.variant>) -> ()
  }) {is_stateless = false} : (tensor<i1>) -> tensor<!tf_type.variant>
  %value = "tf.OptionalGetValue"(%optional) : (tensor<!tf_type.variant>) -> tensor<*xf32>
  return %value : tensor<*xf32>
}

// An unknown op may do anything, so it is not merged, dropped or moved out of a loop.
// FUSED-LABEL: @trips
// FUSED-NOT: tf.Source
// FUSED: "rn.scan"
// FUSED-COUNT-2: "tf.Source"
// FUSED: "rn.yield"
func.func @trips(%x: tensor<2xf32>, %n: tensor<i32>) -> tensor<2xf32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %end:2 = "tf.WhileRegion"(%zero, %x) ({
  ^bb0(%i: tensor<i32>, %sum: tensor<2xf32>):
    %more = "tf.Less"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>, %sum: tensor<2xf32>):
    %unused = "tf.Source"() : () -> tensor<2xf32>
    %term = "tf.Source"() : () -> tensor<2xf32>
    %total = "tf.AddV2"(%sum, %term) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    %next = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    "tf.Yield"(%next, %total) : (tensor<i32>, tensor<2xf32>) -> ()
  }) {is_stateless = false} : (tensor<i32>, tensor<2xf32>) -> (tensor<i32>, tensor<2xf32>)
  return %end#1 : tensor<2xf32>
}

// CHECK-LABEL: @unranked
// CHECK: "tf.Neg"
func.func @unranked() -> tensor<*xf32> {
  %x = "tf.Source"() : () -> tensor<*xf32>
  %y = "tf.Neg"(%x) : (tensor<*xf32>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}
