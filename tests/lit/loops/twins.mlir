// RUN: %opt %s --passes pair-scans | %check %s

!row = tensor<2xf32>
!count = tensor<i64>

// What the second scan needs goes first, and what needs the first waits.
// CHECK-LABEL: @independent(
// CHECK: <neg
// CHECK: "rn.scan"
// CHECK: }) {carried
// CHECK-NEXT: "rn.scan"
// CHECK: <abs
func.func @independent(%h: !row, %n: !count) -> (!row, !row) {
  %0 = "rn.scan"(%h, %n) ({
  ^bb0(%i: !count, %a: !row):
    %b = "rn.map"(%a) {program = #rn.program<tanh : f32>} : (!row) -> !row
    "rn.yield"(%b) : (!row) -> ()
  }) {carried = 1 : i64} : (!row, !count) -> !row
  %1 = "rn.map"(%0) {program = #rn.program<abs : f32>} : (!row) -> !row
  %2 = "rn.map"(%h) {program = #rn.program<neg : f32>} : (!row) -> !row
  %3 = "rn.scan"(%2, %n) ({
  ^bb0(%i: !count, %a: !row):
    %b = "rn.map"(%a) {program = #rn.program<sin : f32>} : (!row) -> !row
    "rn.yield"(%b) : (!row) -> ()
  }) {carried = 1 : i64} : (!row, !count) -> !row
  return %1, %3 : !row, !row
}

// The second body reads what the first scan led to.
// CHECK-LABEL: @captured(
// CHECK: "rn.scan"
// CHECK: <abs
// CHECK-NEXT: "rn.scan"
func.func @captured(%h: !row, %n: !count) -> !row {
  %0 = "rn.scan"(%h, %n) ({
  ^bb0(%i: !count, %a: !row):
    %b = "rn.map"(%a) {program = #rn.program<tanh : f32>} : (!row) -> !row
    "rn.yield"(%b) : (!row) -> ()
  }) {carried = 1 : i64} : (!row, !count) -> !row
  %1 = "rn.map"(%0) {program = #rn.program<abs : f32>} : (!row) -> !row
  %2 = "rn.scan"(%h, %n) ({
  ^bb0(%i: !count, %a: !row):
    %b = "rn.map"(%a, %1) {program = #rn.program<add : f32>} : (!row, !row) -> !row
    "rn.yield"(%b) : (!row) -> ()
  }) {carried = 1 : i64} : (!row, !count) -> !row
  return %2 : !row
}
