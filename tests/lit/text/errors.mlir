// RUN: sh -c '%opt %s --split-input-file > /dev/null 2> %t; test $? = 1'
// RUN: %check --strict-whitespace %s < %t

func.func @f(%x: tensor<2xf32>) {
  // CHECK: errors.mlir:[[@LINE+3]]:17: %x has type tensor<2xf32>, but is used as tensor<2xi32>
  // CHECK-NEXT: {{^}}  %0 = "tf.Neg"(%x)
  // CHECK-NEXT: {{^}}                ^
  %0 = "tf.Neg"(%x) : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----
// CHECK: :[[@LINE+1]]:7: %y is not defined
"a.b"(%y) : (i1) -> ()
// -----
// CHECK: :[[@LINE+1]]:1: the op has 1 results, but 2 are named
%a, %b = "a.b"() : () -> i1
// -----
// CHECK: :[[@LINE+1]]:1: 'a.b': uses operand 0 where it is not defined
"a.b"(%late) : (i1) -> ()
%late = "a.c"() : () -> i1
// -----
// CHECK: :[[@LINE+1]]:20: the elements do not have the shape of int32[2]
"a.b"() {v = dense<[1, 2, 3]> : tensor<2xi32>} : () -> ()
// -----
// CHECK: :[[@LINE+1]]:14: the integer does not fit in int8
"a.b"() {v = 256 : i8} : () -> ()
// -----
// CHECK: :[[@LINE+1]]:14: the string is not closed
"a.b"() {v = "open} : () -> ()
// -----
// CHECK: :[[@LINE+1]]:26: expected a type
"a.b"() : () -> tensor<2xfloat>
// -----
// CHECK: :[[@LINE+1]]:1: the attribute 'v' is given twice
"a.b"() {v, v} : () -> ()
// -----
// CHECK: :[[@LINE+1]]:24: 'func.return': has 0 operands, but the function has 1 results
func.func @f() -> i1 { return }
// -----
// CHECK: :[[@LINE+1]]:18: 'func.call': calls @g, which is not a function
func.func @f() { call @g() : () -> ()
                 return }
// -----
func.func @f(%x: tensor<2xf32>) {
  // CHECK: :[[@LINE+1]]:8: 'rn.map': result 0 has type float32[3], but the op gives float32[2]
  %0 = "rn.map"(%x) {program = #rn.program<neg : f32>} : (tensor<2xf32>) -> tensor<3xf32>
  return
}
