// RUN: %opt %s | %check %s
// RUN: %opt %s -o %t && %opt %t | diff %t -
// RUN: %opt %s --generic | %opt - | diff %t -

// CHECK: ml_program.global"() {is_mutable, sym_name = "count", sym_visibility = "private", type = tensor<i32>, value = dense<0> : tensor<i32>}
ml_program.global private mutable @count(dense<0> : tensor<i32>) : tensor<i32>
// CHECK: func.func private @declared(tensor<i32> {x.y}) -> (tensor<i32> {z = 1 : i64})
func.func private @declared(tensor<i32> {x.y}) -> (tensor<i32> {z = 1})

// CHECK-LABEL: @loop(%arg0: tensor<i32>, %arg1: tensor<i1>) -> tensor<i32> attributes {note}
func.func @loop(%x: tensor<i32>, %go: tensor<i1>) -> tensor<i32> attributes {note} {
  %r = tf_executor.graph {
    // CHECK: %1:3 = tf_executor.NextIteration.Source : tensor<i32>
    %next:3 = tf_executor.NextIteration.Source : tensor<i32>
    // CHECK: %2:2 = tf_executor.Enter %arg0 frame "f" parallel_iterations 2 constant : tensor<i32>
    %in:2 = tf_executor.Enter %x frame "f" parallel_iterations 2 constant : tensor<i32>
    // CHECK: %3:3 = tf_executor.Merge %2#0, %1#0 : tensor<i32>
    %merge:3 = tf_executor.Merge %in#0, %next#0 : (tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>, !tf_executor.control)
    %cond:2 = tf_executor.LoopCond %go : tensor<i1>
    %no, %yes, %switched = tf_executor.Switch %merge#0, %cond#0 : tensor<i32>
    %exit:2 = tf_executor.Exit %no : tensor<i32>
    %start = tf_executor.ControlTrigger
    %both = tf_executor.ControlTrigger %start, %switched
    // CHECK: %9:2 = tf_executor.island(%8) wraps "tf.Neg"(%5#1) : (tensor<i32>) -> tensor<i32> loc("neg")
    %neg:2 = tf_executor.island(%both) {
      %0 = "tf.Neg"(%yes) : (tensor<i32>) -> tensor<i32> loc("neg")
      tf_executor.yield %0 : tensor<i32>
    }
    // CHECK: "tf_executor._SwitchN"(%arg0, %arg0) {num_outs = 2 : i64}
    %many:3 = tf_executor._SwitchN %x, %x of 2 : tensor<i32>
    // CHECK: tf_executor.NextIteration.Sink [%1#1] %9#0 : tensor<i32>
    tf_executor.NextIteration.Sink [%next#1] %neg#0 : tensor<i32>
    tf_executor.fetch %exit#0 : tensor<i32>
  }
  // CHECK: call @declared(%0) : (tensor<i32>) -> tensor<i32>
  %s = func.call @declared(%r) : (tensor<i32>) -> tensor<i32>
  return %s : tensor<i32>
}

// CHECK-LABEL: @others
func.func @others(%a: tensor<f32>, %b: tensor<i32>, %c: i1) {
  // CHECK: "tf_device.replicate"(%arg0, %arg0, %arg1)
  // CHECK: ^bb0(%arg3: tensor<f32>, %arg4: tensor<i32>):
  // CHECK: operandSegmentSizes = array<i32: 2, 1>} : {{.*}} -> (tensor<f32>, tensor<f32>)
  %0:2 = tf_device.replicate(%b as %packed: tensor<i32>, [%a, %a] as %each: tensor<f32>) {n = 2 : i32} {
    tf_device.return %each : tensor<f32>
  }
  // CHECK: "tfl.add"(%arg0, %arg0) {fused_activation_function = "NONE"}
  %1 = tfl.add %a, %a {fused_activation_function = "NONE"} : tensor<f32>
  // CHECK: "tfl.yield"
  %2, %done = tfl.control_node controls "tfl.neg"(%1) : (tensor<f32>) -> tensor<f32>
  // CHECK: "cf.cond_br"(%arg2, %arg0)[^bb1, ^bb2]
  cf.cond_br %c, ^first, ^second(%a : tensor<f32>)
^first:
  cf.br ^second(%2 : tensor<f32>)
^second(%d: tensor<f32>):
  return
}
