// Elementwise functions that are too rare for a place among the scalar ops.
#include "ops/elementwise/special.h"
#include "ops/host/host.h"

#include <math.h>

// bessel(x) {function}: a kind, an order, and "e" for the exponentially scaled form.
static const char *const bessel_names[] = {"I0",  "I0e", "I1",  "I1e", "J0", "J1", "K0",
                                           "K0e", "K1",  "K1e", "Y0",  "Y1", NULL};

static double bessel(const char *name, double x) {
    int order = name[1] - '0';
    bool scaled = name[2] == 'e';
    switch (name[0]) {
    case 'I':
        return special_scaled_bessel_i(order, x) * (scaled ? 1 : exp(fabs(x)));
    case 'K':
        return special_scaled_bessel_k(order, x) * (scaled ? 1 : exp(-x));
    case 'J':
        return jn(order, x);
    default:
        return x <= 0 ? -INFINITY : yn(order, x);
    }
}

static double real_at(const Evaluation *e, int operand, int64_t i) {
    return element_get(e->operands[operand].dtype, e->operands[operand].data, i);
}

static Status eval_bessel(Evaluation *e) {
    const char *name = bessel_names[op_choice(e->op, "function", bessel_names, 0)];
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        element_set(e->results[0].dtype, e->results[0].data, i, bessel(name, real_at(e, 0, i)));
        host_poll(e);
    }
    return OK;
}

static Status eval_betainc(Evaluation *e) {
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        element_set(e->results[0].dtype, e->results[0].data, i,
                    special_betainc(real_at(e, 0, i), real_at(e, 1, i), real_at(e, 2, i)));
        host_poll(e);
    }
    return OK;
}

SIGNED_OP(bessel, 0, 1, 1, "x:F[...] -> F[...]");
SIGNED_OP(betainc, 0, 3, 1, "a:F[...] b:F[...] x:F[...] -> F[...]");

const OpDef *const special_function_ops[] = {&bessel_op, &betainc_op, NULL};
