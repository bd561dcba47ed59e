// RUN: %opt %s | %check %s
// RUN: %opt %s -o %t && %opt %t | diff %t -
// RUN: %opt %s --generic | %opt - | diff %t -

!pair = tensor<2xf32>
#seven = 7 : i32

// CHECK: {a = 7 : i32, b = -1 : i64, c = 18446744073709551615 : ui64, d = true, e, f = 3 : index}
"test.integers"() <{b = -1, a = #seven}> {c = 0xFFFFFFFFFFFFFFFF : ui64, d = 1 : i1, e = unit, f = 3 : index} : () -> ()
// CHECK: {a = 1.000000e-01 : f64, b = 0.123456791 : f32, c = 0xFF800000 : f32, d = -0.000000e+00 : f16}
"test.floats"() {a = 0.1, b = 0.123456789 : f32, c = 0xFF800000 : f32, d = -0.0 : f16} : () -> ()
// CHECK: {"a b" = "q\22\\\0A\C3\A9", f = #tf_type.func<@g, {}>, s = @"x y", t = @a::@b}
"test.names"() {"a b" = "q\"\\\né", f = #tf_type.func<@g, {}>, s = @"x y", t = @a::@b} : () -> ()
// CHECK: {a = [1, 2 : i32, {x = f32}], b = array<i32: 1, 2>, c = [#tf_type.shape<>, #tf_type.shape<*>, #tf_type.shape<0x?>]}
"test.lists"() {a = [1, 2 : i32, {x = f32}], b = array<i32: 1, 2>, c = [#tf_type.shape<>, #tf_type.shape<*>, #tf_type.shape<0x-1>]} : () -> ()
// CHECK: {a = #foo.bar<"a>b", tensor<2xf32>, (i1) -> i1>, b = #foo<x : "y"> : i8}
"test.unknown"() {a = #foo.bar<"a>b", !pair, (i1) -> i1>, b = #foo<x : "y"> : i8} : () -> ()

// CHECK: {a = dense<[1.000000e+00, 2.000000e+00]> : tensor<2xf32>, b = dense<"0x41"> : tensor<2x!tf_type.string>}
"test.hex"() {a = dense<"0x0000803F00000040"> : !pair, b = dense<"0x41"> : tensor<2x!tf_type.string>} : () -> ()
// CHECK: {a = dense<3> : tensor<2x1xi8>, b = dense<> : tensor<0xf32>, c = dense<(1.000000e+00,2.000000e+00)> : tensor<complex<f32>>, d = dense<[true, false, true]> : tensor<3xi1>}
"test.dense"() {a = dense<[[3], [3]]> : tensor<2x1xi8>, b = dense<[]> : tensor<0xf32>, c = dense<(1., 2.)> : tensor<complex<f32>>, d = dense<"0x05"> : tensor<3xi1>} : () -> ()
// CHECK: {a = dense<[1, 2]> : tensor<2xi8>}
"test.resource"() {a = dense_resource<blob> : tensor<2xi8>} : () -> ()

// CHECK: -> (tensor<0xf32>, tensor<?x2xi32>, tensor<*x!tf_type.resource<tensor<2xf32>>>, tensor<!tf_type.f32ref>, tensor<2xi4>, none)
%0:6 = "test.types"() : () -> (tensor<0xf32>, tensor<? x 2 x i32>, tensor<*x!tf_type.resource<!pair>>, tensor<!tf_type.f32ref>, tensor<2xi4>, none)
// CHECK: -> (tensor<2x!quant.uniform<u8:f32, 5.000000e-01:128>>, tensor<2x!quant.uniform<i4<-7:7>:f32:0, {1.000000e+00,2.000000e+00:-1}>>)
%1:2 = "test.quantized"() : () -> (tensor<2x!quant.uniform<u8<0:255>:f32, 0.5:128>>, tensor<2x!quant.uniform<i4<-7:7>:f32:0, {1.0, 2.0:-1}>>)
// CHECK: {a = #rn.program<add : f32>, b = #rn.program<(r0) r1 = mul(r0, r0) : f32, r2 = cast(r1) : i32 -> r2, r1>}
"test.programs"() {a = #rn.program<(r0, r1) r2 = add(r0, r1) : f32 -> r2>, b = #rn.program<(r0) r1 = mul(r0, r0) : f32, r2 = cast(r1) : i32 -> r2, r1>} : () -> ()

// CHECK: loc("plain/name")
"test.located"() : () -> () loc("plain/name")
// CHECK: loc(fused["Add:", "add@f"("a.py":1:2)])
"test.located"() : () -> () loc(#late)
#file = loc("a.py":1:2)
#late = loc(fused["Add:", "add@f"(#file)])

{-#
  dialect_resources: {builtin: {blob: "0x010000000102"}}
#-}
