// Reading the operands that ops on lists share, while inferring and while evaluating.
#pragma once

#include "ops/variants/list.h"

MUST_CHECK Status infer_variant_operand(const Inference *in, int operand);
MUST_CHECK Status infer_integer_operand(const Inference *in, int operand, int rank);
// What is known of a `shape` operand.
MUST_CHECK Status infer_declared_shape(const Inference *in, int operand, Shape *shape);
// A length, if it is known not to be negative.
Size infer_length(const Inference *in, int operand);
void infer_list_result(Inference *in, ListType list);

int64_t eval_integer(const Evaluation *e, int operand, int64_t index);
// Refines `shape` by a `shape` operand.
MUST_CHECK Status eval_declared_shape(const Evaluation *e, int operand, Shape *shape);
MUST_CHECK Status list_check_index(const List *list, int64_t index);
// Copies an element out as result 0 of an OP_DYNAMIC op.
MUST_CHECK Status eval_item_result(Evaluation *e, const Tensor *item);
// Allocates result 0 of an OP_DYNAMIC op, if that fits the type that was inferred for it.
MUST_CHECK Status eval_checked_result(Evaluation *e, DType dtype, Shape shape, char **data);
