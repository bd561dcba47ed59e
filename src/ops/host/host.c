// Reading the operands and attributes of host ops, and writing their results.
#include "ops/host/host.h"

#include <inttypes.h>
#include <stdio.h>

size_t host_list_count(const Op *op, const char *name) {
    return op_attr(op, name) ? op_require_attr(op, name, ATTR_ARRAY)->array.count : 0;
}

const Attr *host_list_at(const Op *op, const char *name, size_t index, AttrKind kind) {
    const Attr *list = op_require_attr(op, name, ATTR_ARRAY);
    host_check(index < list->array.count && list->array.at[index]->kind == kind,
               "attribute %s lacks entry %zu, or has one of the wrong kind", name, index);
    return list->array.at[index];
}

const int64_t *host_list_ints(const Op *op, const char *name, Arena *arena) {
    size_t count = host_list_count(op, name);
    int64_t *values = NEW_ARRAY(arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        values[i] = host_list_at(op, name, i, ATTR_INT)->integer;
    }
    return values;
}

Shape shape_join(Shape head, const Shape *tail, int from) {
    for (int i = from; i < tail->rank; i++) {
        shape_push(&head, tail->dims[i]);
    }
    return head;
}

Shape shape_head(const Shape *shape, int to) {
    Shape head = SCALAR_SHAPE;
    for (int i = 0; i < to; i++) {
        shape_push(&head, shape->dims[i]);
    }
    return head;
}

Shape shape_from_ints(const int64_t *sizes, int64_t count) {
    Shape shape = SCALAR_SHAPE;
    for (int64_t i = 0; i < count; i++) {
        host_check(sizes[i] >= 0, "size %" PRId64 " is negative", sizes[i]);
        shape_push(&shape, sizes[i]);
    }
    return shape;
}

int64_t shape_tail_count(const Shape *shape, int from) {
    int64_t count = shape_product(shape, from, shape->rank);
    host_check(count >= 0 && count <= MAX_ELEMENTS, "the rows of %s are too large",
               describe(DT_NONE, shape).text);
    return count;
}

int host_axis(int64_t axis, int rank) {
    host_check(axis >= -rank && axis < rank, "there is no axis %" PRId64 " at rank %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

static const Tensor *single(const Evaluation *e, int operand) {
    const Tensor *tensor = &e->operands[operand];
    host_check(tensor_count(tensor) == 1 && dtype_is_plain(tensor->dtype),
               "operand %d must be one number, not %s", operand,
               describe(tensor->dtype, &tensor->shape).text);
    return tensor;
}

int64_t operand_int(const Evaluation *e, int operand) {
    const Tensor *tensor = single(e, operand);
    return element_get_int(tensor->dtype, tensor->data, 0);
}

double operand_real(const Evaluation *e, int operand) {
    const Tensor *tensor = single(e, operand);
    return element_get(tensor->dtype, tensor->data, 0);
}

const int64_t *operand_ints(const Evaluation *e, int operand) {
    const Tensor *tensor = &e->operands[operand];
    if (tensor->dtype == DT_I64) {
        return tensor->data;
    }
    size_t count = (size_t)tensor_count(tensor);
    int64_t *values = arena_buffer(e->scratch, count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = tensor->dtype == DT_I32  ? ((const int32_t *)tensor->data)[i]
                    : tensor->dtype == DT_I8 ? ((const int8_t *)tensor->data)[i]
                                             : element_get_int(tensor->dtype, tensor->data, i);
    }
    return values;
}

const float *operand_floats(const Evaluation *e, int operand) {
    const Tensor *tensor = &e->operands[operand];
    if (tensor->dtype == DT_F32) {
        return tensor->data;
    }
    size_t count = (size_t)tensor_count(tensor);
    float *values = arena_buffer(e->scratch, count * sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = tensor->dtype == DT_U8 ? (float)((const uint8_t *)tensor->data)[i]
                                           : (float)element_get(tensor->dtype, tensor->data, i);
    }
    return values;
}

void splits_check(const int64_t *splits, int64_t count, int64_t total) {
    host_check(count > 0 && splits[0] == 0, "row splits must start with 0");
    for (int64_t i = 1; i < count; i++) {
        host_check(splits[i] >= splits[i - 1], "row splits fall at row %" PRId64, i - 1);
    }
    host_check(splits[count - 1] == total,
               "row splits end at %" PRId64 ", but there are %" PRId64 " values", splits[count - 1],
               total);
}

const int64_t *operand_splits(const Evaluation *e, int operand, int64_t total) {
    const int64_t *splits = operand_ints(e, operand);
    splits_check(splits, operand_count(e, operand), total);
    return splits;
}

void result_copy(Evaluation *e, int result, Shape shape, const void *data) {
    void *out = eval_result(e, result, shape);
    copy_bytes(out, data, tensor_bytes(&e->results[result]));
}

void result_ints(Evaluation *e, int result, Shape shape, const int64_t *values) {
    if (e->results[result].dtype == DT_I64) {
        result_copy(e, result, shape, values);
        return;
    }
    void *out = eval_result(e, result, shape);
    size_t count = (size_t)shape_count(&shape);
    DType dtype = e->results[result].dtype;
    for (size_t i = 0; i < count; i++) {
        if (dtype == DT_I32) {
            ((int32_t *)out)[i] = (int32_t)values[i];
        } else {
            element_set_int(dtype, out, i, values[i]);
        }
    }
}

void *result_zeros(Evaluation *e, int result, Shape shape) {
    void *out = eval_result(e, result, shape);
    if (e->results[result].dtype == DT_STRING) {
        fill_repeated(out, &(String){"", 0}, sizeof(String), shape_count(&shape));
    } else {
        memset(out, 0, tensor_bytes(&e->results[result]));
    }
    return out;
}

void result_rows(Evaluation *e, int result, Shape shape, const void *from, const int64_t *rows) {
    char *out = eval_result(e, result, shape);
    size_t size = (size_t)shape_tail_count(&shape, 1) * dtype_size(e->results[result].dtype);
    for (int64_t i = 0; i < shape.dims[0] && size; i++) {
        copy_bytes(out + (size_t)i * size, (const char *)from + (size_t)rows[i] * size, size);
    }
}

void fill_repeated(void *to, const void *pattern, size_t size, int64_t count) {
    size_t total = count > 0 ? size * (size_t)count : 0;
    if (total == 0) {
        return;
    }
    copy_bytes(to, pattern, size);
    for (size_t done = size; done < total; done *= 2) {
        memcpy((char *)to + done, to, done < total - done ? done : total - done);
    }
}

void *host_scratch(Evaluation *e, int64_t count, size_t size) {
    if (count < 0 || count > MAX_ELEMENTS) {
        status_unwind(fail(RN_EXHAUSTED, "the work needs more than %d elements", MAX_ELEMENTS));
    }
    return arena_buffer(e->scratch, (size_t)count * size);
}

char *host_new_string(Evaluation *e, size_t size, String *string) {
    if (size > INT32_MAX) {
        status_unwind(fail(RN_EXHAUSTED, "a string would be longer than %d bytes", INT32_MAX));
    }
    char *bytes = arena_alloc(e->lasting, size + 1, 1);
    *string = (String){bytes, size};
    return bytes;
}

void host_poll(Evaluation *e) {
    status_unwind_if(e->poll(e));
}

int64_t *host_sorted_indices(Evaluation *e, int64_t count, IndexOrder *compare,
                             const void *context) {
    int64_t *from = host_scratch(e, count, sizeof *from);
    int64_t *to = host_scratch(e, count, sizeof *to);
    bool sorted = true;
    for (int64_t i = 0; i < count; i++) {
        from[i] = i;
        sorted = sorted && (i == 0 || compare(context, i - 1, i) <= 0);
    }
    for (int64_t width = 1; width < count && !sorted; width *= 2) {
        for (int64_t start = 0; start < count; start += 2 * width) {
            int64_t middle = int_min(start + width, count), end = int_min(middle + width, count);
            for (int64_t i = start, a = start, b = middle; i < end; i++) {
                bool left = a < middle && (b == end || compare(context, from[a], from[b]) <= 0);
                to[i] = from[left ? a++ : b++];
            }
        }
        int64_t *merged = to;
        to = from;
        from = merged;
    }
    return from;
}

// Merges the sorted keys before `middle` with those from there on. Each step waits for the last, so
// it works from both ends at once.
static void merge_by_keys(const uint64_t *keys, int64_t middle, int64_t count, int64_t *order) {
    int64_t a = 0, b = middle, last_a = middle - 1, last_b = count - 1;
    for (int64_t i = 0; 2 * i < count; i++) {
        bool left = b == count || ((a < middle) & (keys[a] <= keys[b]));
        order[i] = b + ((a - b) & -(int64_t)left);
        a += left;
        b += !left;
        left = last_a >= 0 && ((last_b < middle) | (keys[last_a] > keys[last_b]));
        order[count - 1 - i] = last_b + ((last_a - last_b) & -(int64_t)left);
        last_a -= left;
        last_b -= !left;
    }
}

int64_t *host_sorted_by_keys(Evaluation *e, const uint64_t *keys, int64_t count) {
    const int bits = count < 1 << 12 ? 6 : 11;
    const uint64_t mask = ((uint64_t)1 << bits) - 1;
    int64_t *from = host_scratch(e, count, sizeof *from), falls = 0, middle = 0;
    uint64_t varies = 0;
    for (int64_t i = 0; i < count; i++) {
        bool is_lower = i > 0 && keys[i] < keys[i - 1];
        from[i] = i;
        falls += is_lower;
        middle = is_lower ? i : middle;
        varies |= keys[i] ^ keys[0];
    }
    if (falls == 1) {
        merge_by_keys(keys, middle, count, from);
    }
    if (falls <= 1) {
        return from;
    }
    int64_t *to = host_scratch(e, count, sizeof *to);
    int32_t *places = host_scratch(e, (int64_t)mask + 2, sizeof *places);
    for (int shift = 0; varies; varies &= ~(mask << shift)) {
        shift = __builtin_ctzll(varies);
        memset(places, 0, (mask + 2) * sizeof *places);
        for (int64_t i = 0; i < count; i++) {
            places[(keys[i] >> shift & mask) + 1]++;
        }
        for (uint64_t digit = 0; digit < mask; digit++) {
            places[digit + 1] += places[digit];
        }
        for (int64_t i = 0; i < count; i++) {
            to[places[keys[from[i]] >> shift & mask]++] = from[i];
        }
        int64_t *sorted = to;
        to = from;
        from = sorted;
    }
    return from;
}

Excerpt excerpt(String string) {
    enum { SHOWN = 48 };
    Excerpt result = {{0}};
    char *at = result.text;
    for (size_t i = 0; i < string.size && i < SHOWN; i++) {
        unsigned char byte = (unsigned char)string.data[i];
        at += sprintf(at, byte >= ' ' && byte < 0x7f ? "%c" : "\\x%02x", byte);
    }
    if (string.size > SHOWN) {
        memcpy(at, "...", sizeof "...");
    }
    return result;
}

String string_trim(String string) {
    size_t from = 0, to = string.size;
    while (from < to && is_ascii_space(string.data[from])) {
        from++;
    }
    while (from < to && is_ascii_space(string.data[to - 1])) {
        to--;
    }
    return string_part(string, from, to);
}
