// Finding the line of a CSV file that made a call fail.
#include "cli/rows.h"

// Whether the model may run again, on any run of these rows.
static bool can_split(const rn_signature *signature, const Tensor *inputs, int64_t rows) {
    bool splits = rows > 0 && !rn_signature_writes_state(signature);
    for (size_t i = 0; splits && i < rn_signature_input_count(signature); i++) {
        const rn_tensor_info *info = rn_signature_input(signature, i);
        splits = inputs[i].shape.rank > 0 && inputs[i].shape.dims[0] == rows &&
                 (info->rank < 0 || info->dims[0] < 0);
    }
    return splits;
}

static Status run_rows(const Loaded *loaded, Arena *arena, const Tensor *inputs, int64_t first,
                       int64_t count) {
    size_t input_count = rn_signature_input_count(loaded->signature);
    Tensor *parts = NEW_ARRAY(arena, Tensor, input_count);
    for (size_t i = 0; i < input_count; i++) {
        parts[i] = inputs[i];
        parts[i].shape.dims[0] = first;
        parts[i].data = (char *)inputs[i].data + tensor_bytes(&parts[i]);
        parts[i].shape.dims[0] = count;
    }
    Tensor *outputs = NULL;
    return cli_run(loaded, arena, parts, &outputs);
}

Status rows_blame(const Loaded *loaded, Arena *arena, const Tensor *inputs, const RowLines *lines,
                  Status fault) {
    int64_t first = 0, count = (int64_t)lines->numbers.count;
    if (count == 1) {
        return status_wrap(fault, "%s: line %jd", lines->path, (intmax_t)lines->numbers.at[0]);
    }
    if (rn_status_code(fault) != RN_INVALID_ARGUMENT ||
        !can_split(loaded->signature, inputs, count)) {
        return fault;
    }
    while (count > 1) {
        int64_t half = count / 2;
        Status status = run_rows(loaded, arena, inputs, first, half);
        first += status ? 0 : half;
        count = status ? half : count - half;
        rn_status_free(status);
    }
    Status alone = run_rows(loaded, arena, inputs, first, 1);
    if (!alone) {
        return fault;
    }
    rn_status_free(fault);
    return status_wrap(alone, "%s: line %jd", lines->path, (intmax_t)lines->numbers.at[first]);
}
