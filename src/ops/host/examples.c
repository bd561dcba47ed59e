// Parsing tf.Example and tf.SequenceExample in one pass over the wire format.
#include "ops/host/examples.h"

#include "base/wire.h"
#include "ops/bind.h"
#include "ops/host/key_index.h"
#include "ops/host/splits.h"

#include <endian.h>
#include <inttypes.h>

typedef struct Feature {
    String key;
    FeatureLayout layout;
    DType dtype, split_dtype;
    Shape shape;    // of a dense value; of one step where it is padded or a sequence
    int64_t stride; // the elements of that shape
    bool padded, optional;
    int operand, result;
    int64_t slot; // the key's number
} Feature;

typedef struct Parser {
    bool sequence;
    size_t count;
    Feature *features;
    KeyIndex keys;
} Parser;

// What has been read of one feature. A cell is one Feature message: a row, or a step of a row.
typedef struct Column {
    Text values;
    int64_t count;
    IntList cells; // splits of the values
    IntList rows;  // for a sequence: splits of the cells
} Column;

static Feature feature_at(const Op *op, size_t i, bool sequence) {
    Feature f = {host_list_at(op, "keys", i, ATTR_STRING)->string};
    int64_t layout = host_list_at(op, "layouts", i, ATTR_INT)->integer;
    host_check(layout >= FEATURE_SPARSE && layout <= FEATURE_RAGGED, "there is no such layout");
    f.layout = (FeatureLayout)layout;
    f.dtype = host_list_at(op, "types", i, ATTR_TYPE)->type->dtype;
    f.split_dtype = host_list_at(op, "split_types", i, ATTR_TYPE)->type->dtype;
    f.optional = host_list_at(op, "optional", i, ATTR_BOOL)->integer;
    host_check((f.dtype == DT_STRING || f.dtype == DT_F32 || f.dtype == DT_I64) &&
                   dtype_is_integer(f.split_dtype),
               "feature \"%s\" must be float32, int64 or string", f.key.data);
    const Shape *shape = &host_list_at(op, "shapes", i, ATTR_SHAPE)->type->shape;
    f.padded = !sequence && shape->rank > 0 && shape->dims[0] < 0;
    f.shape = shape_join(SCALAR_SHAPE, shape, f.padded);
    host_check(shape->rank >= 0 && shape_is_static(&f.shape),
               "only the first size of feature \"%s\" may be free", f.key.data);
    f.stride = shape_tail_count(&f.shape, 0);
    return f;
}

static Status infer_parse_features(Inference *in) {
    host_match(in, "serialized:string[?]");
    bool sequence = op_bool(in->op, "sequence", false);
    Size rows = host_shape(in, 0)->dims[0];
    int result = 0, operand = 1;
    for (size_t i = 0, count = host_list_count(in->op, "keys"); i < count; i++) {
        Feature f = feature_at(in->op, i, sequence);
        host_check(result + feature_result_count(f.layout, sequence) <= in->op->result_count,
                   "results are missing");
        if (f.layout == FEATURE_SPARSE) {
            host_set_result(in, result++, DT_I64, SHAPE(SIZE_UNKNOWN, 2 + sequence));
            host_set_result(in, result++, f.dtype, SHAPE(SIZE_UNKNOWN));
            host_set_result(in, result++, DT_I64, SHAPE(2 + sequence));
        } else if (f.layout == FEATURE_RAGGED) {
            host_set_result(in, result++, f.dtype, SHAPE(SIZE_UNKNOWN));
            host_set_result(in, result++, f.split_dtype, SHAPE(size_add(in->symbols, rows, 1)));
            if (sequence) {
                host_set_result(in, result++, f.split_dtype, SHAPE(SIZE_UNKNOWN));
            }
        } else {
            host_set_result(
                in, result++, f.dtype,
                shape_join(sequence || f.padded ? SHAPE(rows, SIZE_UNKNOWN) : SHAPE(rows), &f.shape,
                           0));
            if (sequence) {
                host_set_result(in, result++, DT_I64, SHAPE(rows));
                continue;
            }
            host_check(operand < in->op->operand_count && in->operands[operand]->dtype == f.dtype,
                       "feature \"%s\" needs a default of type %s", f.key.data,
                       dtype_name(f.dtype));
            int64_t given = shape_count(host_shape(in, operand++));
            host_check(!size_is_known(given) ||
                           (f.padded ? given == 1 : given == 0 || given == f.stride),
                       "the default of feature \"%s\" has %" PRId64 " elements", f.key.data, given);
        }
    }
    host_check(result == in->op->result_count, "there are too many results");
    return OK;
}

static Status prepare_parse_features(Preparation *p, const void **prepared) {
    Parser *parser = NEW(p->arena, Parser);
    parser->sequence = op_bool(p->op, "sequence", false);
    parser->count = host_list_count(p->op, "keys");
    parser->features = NEW_ARRAY(p->arena, Feature, parser->count);
    parser->keys = key_index_create(p->arena, DT_STRING, 1, parser->count);
    int result = 0, operand = 1;
    for (size_t i = 0; i < parser->count; i++) {
        Feature *f = &parser->features[i];
        *f = feature_at(p->op, i, parser->sequence);
        f->slot = key_index_add(&parser->keys, &f->key);
        f->result = result;
        f->operand = operand;
        result += feature_result_count(f->layout, parser->sequence);
        operand += f->layout == FEATURE_DENSE;
    }
    *prepared = parser;
    return OK;
}

// Finds the last value of each wanted key in the map that field `number` holds.
static bool locate_features(const Parser *parser, String example, uint32_t number, String *found) {
    memset(found, 0, parser->keys.count * sizeof *found);
    Wire wire = wire_from(example);
    for (WireField map; wire_next(&wire, &map);) {
        if (map.number != number || map.type != WIRE_BYTES) {
            continue;
        }
        Wire entries = wire_from(map.bytes);
        for (WireField entry; wire_next(&entries, &entry);) {
            String parts[2] = {{"", 0}, {"", 0}};
            Wire fields = wire_from(entry.bytes);
            for (WireField field; wire_next(&fields, &field);) {
                if (field.number == 1 || field.number == 2) {
                    parts[field.number - 1] = field.bytes;
                }
            }
            if (fields.damaged || entry.number != 1 || entry.type != WIRE_BYTES) {
                return false;
            }
            int64_t slot = key_index_find(&parser->keys, &parts[0]);
            if (slot >= 0) {
                found[slot] = parts[1].size ? parts[1] : (String){"", 0};
            }
        }
        if (entries.damaged) {
            return false;
        }
    }
    return !wire.damaged;
}

static bool read_list(String list, DType dtype, Text *out) {
    Wire wire = wire_from(list);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number != 1) {
            return false;
        }
        if (dtype == DT_STRING && field.type == WIRE_BYTES) {
            text_append(out, &field.bytes, sizeof(String));
        } else if (dtype == DT_I64 && field.type == WIRE_VARINT) {
            text_append(out, &field.value, sizeof(int64_t));
        } else if (dtype == DT_F32 && field.type == WIRE_FIXED32) {
            text_append(out, &(uint32_t){(uint32_t)field.value}, sizeof(float));
        } else if (dtype == DT_F32 && field.type == WIRE_BYTES &&
                   field.bytes.size % sizeof(float) == 0) {
            text_append(out, field.bytes.data, field.bytes.size);
        } else if (dtype == DT_I64 && field.type == WIRE_BYTES) {
            Wire packed = wire_from(field.bytes);
            for (uint64_t value; wire_varint(&packed, &value);) {
                text_append(out, &value, sizeof value);
            }
            if (packed.damaged) {
                return false;
            }
        } else {
            return false;
        }
    }
    return !wire.damaged;
}

#define check_feature(condition, f, row, format, ...)                                              \
    host_check(condition, "row %" PRId64 ": feature \"%s\" " format, row,                          \
               (f)->key.data __VA_OPT__(, ) __VA_ARGS__)

// Appends the values of a Feature message, and returns how many there are.
static int64_t read_values(const Feature *f, Column *column, String message, int64_t row) {
    static const DType kinds[] = {DT_STRING, DT_F32, DT_I64};
    Wire wire = wire_from(message);
    WireField list;
    if (wire_next(&wire, &list)) {
        check_feature(list.type == WIRE_BYTES && list.number >= 1 && list.number <= 3, f, row,
                      "is damaged");
        check_feature(kinds[list.number - 1] == f->dtype, f, row, "holds %s, not %s",
                      dtype_name(kinds[list.number - 1]), dtype_name(f->dtype));
        wire.damaged = !read_list(list.bytes, f->dtype, &column->values);
    }
    check_feature(!wire.damaged, f, row, "is damaged");
    int64_t before = column->count;
    column->count = (int64_t)(column->values.size / dtype_size(f->dtype));
    return column->count - before;
}

static void read_feature(Evaluation *e, const Feature *f, Column *column, String message,
                         int64_t row) {
    bool fixed = f->layout == FEATURE_DENSE && !f->padded;
    if (fixed && message.size == 0) {
        const Tensor *fallback = &e->operands[f->operand];
        check_feature(tensor_count(fallback) > 0, f, row, "is required, but missing");
        text_append(&column->values, fallback->data, tensor_bytes(fallback));
        column->count += f->stride;
        return;
    }
    int64_t count = read_values(f, column, message, row);
    if (fixed) {
        check_feature(count == f->stride, f, row, "has %" PRId64 " values, not %" PRId64, count,
                      f->stride);
        return;
    }
    check_feature(!f->padded || (f->stride ? count % f->stride : count) == 0, f, row,
                  "has %" PRId64 " values, which is no multiple of %" PRId64, count, f->stride);
    ARRAY_PUSH(e->scratch, column->cells, column->count);
}

static void read_feature_list(Evaluation *e, const Feature *f, Column *column, String message,
                              int64_t row) {
    check_feature(message.data || f->layout != FEATURE_DENSE || f->optional, f, row,
                  "is required, but missing");
    Wire wire = wire_from(message);
    for (WireField step; wire_next(&wire, &step);) {
        check_feature(step.number == 1 && step.type == WIRE_BYTES, f, row, "is damaged");
        int64_t count = read_values(f, column, step.bytes, row);
        check_feature(f->layout != FEATURE_DENSE || count == f->stride, f, row,
                      "has a step of %" PRId64 " values, not %" PRId64, count, f->stride);
        ARRAY_PUSH(e->scratch, column->cells, column->count);
    }
    check_feature(!wire.damaged, f, row, "is damaged");
    ARRAY_PUSH(e->scratch, column->rows, (int64_t)column->cells.count - 1);
}

static int64_t widest(const IntList *splits) {
    return splits_widest(splits->at, (int64_t)splits->count);
}

static void emit_sparse(Evaluation *e, const Feature *f, const Column *column, bool sequence) {
    int64_t rows = operand_count(e, 0),
            *indices = eval_result(e, f->result, SHAPE(column->count, 2 + sequence));
    for (int64_t row = 0; row < rows; row++) {
        int64_t first = sequence ? column->rows.at[row] : row,
                end = sequence ? column->rows.at[row + 1] : row + 1;
        for (int64_t cell = first; cell < end; cell++) {
            for (int64_t i = 0; i < column->cells.at[cell + 1] - column->cells.at[cell]; i++) {
                *indices++ = row;
                if (sequence) {
                    *indices++ = cell - first;
                }
                *indices++ = i;
            }
        }
    }
    result_copy(e, f->result + 1, SHAPE(column->count), column->values.data);
    int64_t width = widest(&column->cells);
    result_copy(e, f->result + 2, SHAPE(2 + sequence),
                (int64_t[]){rows, sequence ? widest(&column->rows) : width, width});
}

static void emit_padded(Evaluation *e, const Feature *f, const Column *column, bool sequence) {
    int64_t rows = operand_count(e, 0),
            steps =
                sequence ? widest(&column->rows) : widest(&column->cells) / int_max(f->stride, 1);
    char *out = result_zeros(e, f->result, shape_join(SHAPE(rows, steps), &f->shape, 0));
    size_t size = dtype_size(f->dtype);
    int64_t *lengths = sequence ? eval_result(e, f->result + 1, SHAPE(rows)) : NULL;
    if (!sequence) {
        fill_repeated(out, e->operands[f->operand].data, size, rows * steps * f->stride);
    }
    for (int64_t row = 0; row < rows; row++) {
        int64_t first = sequence ? column->rows.at[row] : row,
                end = sequence ? column->rows.at[row + 1] : row + 1;
        size_t from = (size_t)column->cells.at[first] * size,
               to = (size_t)column->cells.at[end] * size;
        if (to > from) {
            memcpy(out + (size_t)(row * steps * f->stride) * size, column->values.data + from,
                   to - from);
        }
        if (sequence) {
            lengths[row] = end - first;
        }
    }
}

static void emit_feature(Evaluation *e, const Feature *f, const Column *column, bool sequence) {
    if (htole32(1) != 1 && f->dtype == DT_F32) {
        status_unwind(fail(RN_UNSUPPORTED, "float features need a little-endian machine"));
    }
    if (f->layout == FEATURE_SPARSE) {
        emit_sparse(e, f, column, sequence);
    } else if (f->layout == FEATURE_RAGGED) {
        result_copy(e, f->result, SHAPE(column->count), column->values.data);
        if (sequence) {
            result_ints(e, f->result + 1, SHAPE((Size)column->rows.count), column->rows.at);
        }
        result_ints(e, f->result + 1 + sequence, SHAPE((Size)column->cells.count),
                    column->cells.at);
    } else if (sequence || f->padded) {
        emit_padded(e, f, column, sequence);
    } else {
        result_copy(e, f->result, shape_join(SHAPE(operand_count(e, 0)), &f->shape, 0),
                    column->values.data);
    }
}

static Status eval_parse_features(Evaluation *e) {
    const Parser *parser = e->prepared;
    Column *columns = NEW_ARRAY(e->scratch, Column, parser->count);
    String *found = NEW_ARRAY(e->scratch, String, parser->keys.count);
    for (size_t i = 0; i < parser->count; i++) {
        columns[i].values.arena = e->scratch;
        ARRAY_PUSH(e->scratch, columns[i].cells, 0);
        if (parser->sequence) {
            ARRAY_PUSH(e->scratch, columns[i].rows, 0);
        }
    }
    for (int64_t row = 0, rows = operand_count(e, 0); row < rows; row++) {
        host_check(locate_features(parser, operand_row(e, 0, row), 1 + parser->sequence, found),
                   "row %" PRId64 " is not a serialised tf.%sExample: \"%s\"", row,
                   parser->sequence ? "Sequence" : "", excerpt(operand_strings(e, 0)[row]).text);
        for (size_t i = 0; i < parser->count; i++) {
            const Feature *f = &parser->features[i];
            (parser->sequence ? read_feature_list : read_feature)(e, f, &columns[i], found[f->slot],
                                                                  row);
        }
    }
    for (size_t i = 0; i < parser->count; i++) {
        emit_feature(e, &parser->features[i], &columns[i], parser->sequence);
    }
    return OK;
}

const OpDef parse_features_op = {.name = "rn.parse_features",
                                 .flags = OP_DYNAMIC,
                                 .operands = VARIADIC,
                                 .min_operands = 1,
                                 .results = VARIADIC,
                                 .infer = infer_parse_features,
                                 .eval = eval_parse_features,
                                 .prepare = prepare_parse_features};

const OpDef *const examples_ops[] = {&parse_features_op, NULL};
