// Made-up inputs.
#include "support/feeds.h"

#include "ir/tensor.h"

enum { FREE_RANK = 2, MAX_INPUT_ELEMENTS = 1 << 16 };

static Status make_input(Arena *arena, const rn_tensor_info *info, int64_t free_size, String text,
                         rn_tensor *input) {
    Shape shape = {0};
    for (int i = 0; i < (info->rank < 0 ? FREE_RANK : info->rank); i++) {
        shape_push(&shape, info->rank < 0 || info->dims[i] < 0 ? free_size : info->dims[i]);
    }
    TRY(shape_check(&shape));
    int64_t count = shape_count(&shape);
    DType dtype = (DType)info->dtype;
    REQUIRE(count <= MAX_INPUT_ELEMENTS && dtype != DT_NONE && dtype <= DT_STRING, RN_EXHAUSTED,
            "the input is not worth making");
    Tensor *tensor = NEW(arena, Tensor);
    *tensor = tensor_create(arena, dtype, &shape);
    for (int64_t i = 0; i < count; i++) {
        if (dtype == DT_STRING) {
            ((String *)tensor->data)[i] = text;
        } else {
            element_set_int(dtype, tensor->data, i, (i + 1) % 3);
        }
    }
    *input = (rn_tensor){info->dtype, shape.rank, tensor->shape.dims, tensor->data};
    return OK;
}

Status feeds_make(Arena *arena, const rn_signature *signature, int64_t free_size, String text,
                  rn_tensor **inputs) {
    *inputs = NEW_ARRAY(arena, rn_tensor, rn_signature_input_count(signature));
    for (size_t i = 0; i < rn_signature_input_count(signature); i++) {
        TRY(make_input(arena, rn_signature_input(signature, i), free_size, text, *inputs + i));
    }
    return OK;
}
