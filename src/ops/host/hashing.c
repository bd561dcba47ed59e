// Strings to buckets and fingerprints.
#include "ops/host/fingerprint.h"
#include "ops/host/host.h"

#include <endian.h>

static Status hash_to_buckets(Evaluation *e, uint64_t (*hash)(String), const uint64_t *key) {
    int64_t buckets = op_int(e->op, "num_buckets", 0);
    host_check(buckets > 0, "num_buckets must be positive");
    int64_t *out = e->results[0].data;
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        String string = operand_row(e, 0, i);
        out[i] = (int64_t)((key ? siphash(key, string) : hash(string)) % (uint64_t)buckets);
    }
    return OK;
}

static Status eval_string_to_hash_bucket(Evaluation *e) {
    return hash_to_buckets(e, murmur64, NULL);
}

static Status eval_string_to_hash_bucket_fast(Evaluation *e) {
    return hash_to_buckets(e, fingerprint64, NULL);
}

static Status eval_string_to_hash_bucket_strong(Evaluation *e) {
    host_check(host_list_count(e->op, "key") == 2, "key must have 2 elements");
    return hash_to_buckets(e, NULL, (const uint64_t *)host_list_ints(e->op, "key", e->scratch));
}

static Status eval_fingerprint(Evaluation *e) {
    String method = *operand_strings(e, 1);
    host_check(string_is(method, "farmhash64"), "there is no method \"%s\"", excerpt(method).text);
    const Tensor *data = &e->operands[0];
    host_check(data->dtype != DT_VARIANT, "a variant has no fingerprint");
    size_t width = (size_t)shape_tail_count(&data->shape, 1);
    uint64_t *parts = host_scratch(e, data->dtype == DT_STRING ? (int64_t)width : 0, sizeof *parts);
    for (int64_t row = 0; row < data->shape.dims[0]; row++) {
        const void *elements = element_at(data, row * (int64_t)width);
        String bytes = {elements, width * dtype_size(data->dtype)};
        if (data->dtype == DT_STRING && width == 1) {
            bytes = operand_row(e, 0, row);
        } else if (data->dtype == DT_STRING) {
            for (size_t i = 0; i < width; i++) {
                parts[i] =
                    htole64(fingerprint64(operand_row(e, 0, row * (int64_t)width + (int64_t)i)));
            }
            bytes = (String){(const char *)parts, width * sizeof *parts};
        }
        uint64_t hash = htole64(fingerprint64(bytes));
        memcpy(element_at(&e->results[0], row * 8), &hash, sizeof hash);
    }
    return OK;
}

SIGNED_OP(string_to_hash_bucket, 0, 1, 1, "input:string[...] -> i64[...]");
SIGNED_OP(string_to_hash_bucket_fast, 0, 1, 1, "input:string[...] -> i64[...]");
SIGNED_OP(string_to_hash_bucket_strong, 0, 1, 1, "input:string[...] -> i64[...]");
SIGNED_OP(fingerprint, 0, 2, 1, "data:T[n,*] method:string[] -> u8[n,8]");

const OpDef *const hashing_ops[] = {&string_to_hash_bucket_op, &string_to_hash_bucket_fast_op,
                                    &string_to_hash_bucket_strong_op, &fingerprint_op, NULL};
