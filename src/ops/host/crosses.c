// cross(separator, (splits, values)...) {method, num_buckets, hash_key, salt}: for each row, every
// combination of one value from each column. Gives sparse indices, values and shape, and row
// splits. Methods: "join" strings; "farm" as SparseCross hashes; "fast" and "strong" as
// SparseCrossHashed. An int64 value is its own hash; an int32 is hashed by its bytes.
#include "ops/host/fingerprint.h"
#include "ops/host/host.h"

#include <inttypes.h>

enum { CROSS_JOIN, CROSS_FARM, CROSS_FAST, CROSS_STRONG };
static const char *const methods[] = {"join", "farm", "fast", "strong", NULL};

typedef struct CrossColumn {
    const int64_t *splits;
    const String *strings;
    const uint64_t *hashes;
    int64_t at;
} CrossColumn;

static Status infer_cross(Inference *in) {
    host_match(in, "separator:string[] -> i64[?,2] _[?] i64[2] i64[?]");
    bool joins = op_choice(in->op, "method", methods, CROSS_JOIN) == CROSS_JOIN;
    in->results[1].dtype = joins ? DT_STRING : DT_I64;
    host_check(in->op->operand_count >= 3 && in->op->operand_count % 2,
               "there must be at least one column");
    for (int i = 1; i < in->op->operand_count; i += 2) {
        host_match_operand(in, i, "splits:I[?]");
        host_match_operand(in, i + 1,
                           joins || in->operands[i + 1]->dtype == DT_STRING ? "values:string[?]"
                                                                            : "values:I[?]");
    }
    return OK;
}

static const uint64_t *column_hashes(Evaluation *e, int operand, int method) {
    const Tensor *values = &e->operands[operand];
    if (values->dtype == DT_I64) {
        return values->data;
    }
    const int64_t *salt = host_list_ints(e->op, "salt", e->scratch);
    host_check(method != CROSS_STRONG || host_list_count(e->op, "salt") == 2,
               "salt must have 2 elements");
    uint64_t *hashes = host_scratch(e, tensor_count(values), sizeof *hashes);
    for (int64_t i = 0; i < values->shape.dims[0]; i++) {
        String bytes = values->dtype == DT_STRING
                           ? operand_row(e, operand, i)
                           : (String){element_at(values, i), sizeof(int32_t)};
        hashes[i] =
            method == CROSS_STRONG ? siphash((const uint64_t *)salt, bytes) : fingerprint64(bytes);
    }
    return hashes;
}

static String join_cross(Evaluation *e, const CrossColumn *columns, int count, Text *text) {
    text->size = 0;
    for (int i = 0; i < count; i++) {
        String part = columns[i].strings[columns[i].at], separator = *operand_strings(e, 0);
        text_append(text, separator.data, i ? separator.size : 0);
        text_append(text, part.data, part.size);
    }
    return host_keep(e, text->data, text->size);
}

static Status eval_cross(Evaluation *e) {
    int count = e->op->operand_count / 2, method = op_choice(e->op, "method", methods, CROSS_JOIN);
    int64_t rows = operand_count(e, 1) - 1, widest = 0, buckets = op_int(e->op, "num_buckets", 0);
    uint64_t key = (uint64_t)op_int(e->op, "hash_key", 0),
             modulus = buckets > 0 ? (uint64_t)buckets : INT64_MAX;
    CrossColumn *columns = NEW_ARRAY(e->scratch, CrossColumn, (size_t)count);
    for (int i = 0; i < count; i++) {
        host_check(operand_count(e, 1 + 2 * i) == rows + 1,
                   "column %d does not have %" PRId64 " rows", i, rows);
        columns[i] =
            (CrossColumn){operand_splits(e, 1 + 2 * i, operand_count(e, 2 + 2 * i)),
                          operand_strings(e, 2 + 2 * i),
                          method == CROSS_JOIN ? NULL : column_hashes(e, 2 + 2 * i, method)};
    }
    int64_t *splits = result_zeros(e, 3, SHAPE(rows + 1));
    for (int64_t row = 0; row < rows; row++) {
        int64_t size = 1;
        for (int i = 0; i < count; i++) {
            size = int_min(size * (columns[i].splits[row + 1] - columns[i].splits[row]),
                           (int64_t)MAX_ELEMENTS + 1);
        }
        splits[row + 1] = splits[row] + size;
        widest = int_max(widest, size);
    }
    int64_t *indices = eval_result(e, 0, SHAPE(splits[rows], 2));
    void *values = eval_result(e, 1, SHAPE(splits[rows]));
    result_copy(e, 2, SHAPE(2), (int64_t[]){rows, widest});
    Text text = {.arena = e->scratch};
    for (int64_t row = 0; row < rows; row++) {
        for (int i = 0; i < count; i++) {
            columns[i].at = columns[i].splits[row];
        }
        for (int64_t at = splits[row]; at < splits[row + 1]; at++) {
            indices[2 * at] = row;
            indices[2 * at + 1] = at - splits[row];
            if (method == CROSS_JOIN) {
                ((String *)values)[at] = join_cross(e, columns, count, &text);
            } else {
                uint64_t hash = key;
                for (int i = 0; i < count; i++) {
                    uint64_t part = columns[i].hashes[columns[i].at];
                    hash = i == 0 && method != CROSS_FARM ? part : fingerprint_chain(hash, part);
                }
                ((uint64_t *)values)[at] = hash % modulus;
            }
            for (int i = count - 1; i >= 0 && ++columns[i].at == columns[i].splits[row + 1]; i--) {
                columns[i].at = columns[i].splits[row];
            }
        }
    }
    return OK;
}

// row_splits(ids, rows): the splits of rising row ids.
static Status eval_row_splits(Evaluation *e) {
    const int64_t *ids = operand_ints(e, 0);
    int64_t rows = operand_int(e, 1);
    host_check(rows >= 0 && rows < MAX_ELEMENTS, "there cannot be %" PRId64 " rows", rows);
    int64_t *splits = result_zeros(e, 0, SHAPE(rows + 1));
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        host_check(ids[i] >= (i ? ids[i - 1] : 0) && ids[i] < rows,
                   "entry %" PRId64 ": row %" PRId64 " is out of order, or not in [0, %" PRId64 ")",
                   i, ids[i], rows);
        splits[ids[i] + 1]++;
    }
    for (int64_t row = 0; row < rows; row++) {
        splits[row + 1] += splits[row];
    }
    return OK;
}

HOST_OP(cross, OP_DYNAMIC, VARIADIC, 4);
SIGNED_OP(row_splits, OP_DYNAMIC, 2, 1, "ids:I[?] rows:J[] -> i64[?]");

const OpDef *const crosses_ops[] = {&cross_op, &row_splits_op, NULL};
