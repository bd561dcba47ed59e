// The signatures that host ops infer by: see host_match().
#include "ops/host/host.h"

enum { LETTERS = 26 };

// What the letters and `...` stand for so far.
typedef struct Bindings {
    DType types[LETTERS];
    Size sizes[LETTERS];
    Shape run;
} Bindings;

// One entry of a signature. An axis is a number, or one of the characters a to z and `?`, negated.
typedef struct Entry {
    String text, name, type;
    int rank;
    int64_t axes[MAX_RANK];
    int run_at; // where `...` or `*` stands among the axes; -1 without one
    bool run_is_shared;
} Entry;

static const char *parse_entry(const char *at, Entry *entry) {
    *entry = (Entry){.run_at = -1};
    size_t length = strcspn(at, ":[");
    if (at[length] == ':') {
        entry->name = (String){at, length};
        at += length + 1;
        length = strcspn(at, "[");
    }
    entry->type = (String){at, length};
    const char *start = at;
    for (at += length + 1; *at != ']'; at += *at == ',') {
        if (*at == '.' || *at == '*') {
            entry->run_at = entry->rank;
            entry->run_is_shared = *at == '.';
            at += *at == '.' ? 3 : 1;
        } else if (*at >= '0' && *at <= '9') {
            entry->axes[entry->rank++] = *at++ - '0';
        } else {
            entry->axes[entry->rank++] = -*at++;
        }
    }
    entry->text = (String){start, (size_t)(at + 1 - start)};
    return at + 1 + (at[1] == ' ');
}

static DType named_type(String name) {
    static const struct {
        const char *name;
        DType dtype;
    } types[] = {{"string", DT_STRING}, {"i64", DT_I64}, {"f32", DT_F32},        {"i32", DT_I32},
                 {"bool", DT_BOOL},     {"u8", DT_U8},   {"variant", DT_VARIANT}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (string_is(name, types[i].name)) {
            return types[i].dtype;
        }
    }
    return DT_NONE;
}

// NULL where the letter admits the type; else what it does admit.
static const char *letter_objection(char letter, DType dtype) {
    switch (letter) {
    case 'I':
    case 'J':
        return dtype == DT_I32 || dtype == DT_I64 ? NULL : "int32 or int64";
    case 'F':
        return dtype_is_float(dtype) ? NULL : "a float type";
    case 'L':
        return dtype_is_float(dtype) || dtype_is_complex(dtype) ? NULL : "a float or complex type";
    case 'R':
        return dtype_is_float(dtype) || dtype_is_integer(dtype) ? NULL : "a real type";
    case 'N':
        return dtype_is_plain(dtype) && dtype != DT_BOOL ? NULL : "a number type";
    default:
        return dtype_is_plain(dtype) || dtype == DT_STRING || dtype == DT_VARIANT
                   ? NULL
                   : "a type with values";
    }
}

static const char *type_objection(Bindings *bindings, String name, DType dtype) {
    DType wanted = DT_NONE;
    if (name.size > 1) {
        wanted = named_type(name);
    } else {
        DType *bound = &bindings->types[name.data[0] - 'A'];
        if (*bound == DT_NONE) {
            *bound = dtype;
            return letter_objection(name.data[0], dtype);
        }
        wanted = *bound;
    }
    return wanted == dtype ? NULL : dtype_name(wanted);
}

static bool unify(Size *bound, Size size) {
    if (size_differs(*bound, size)) {
        return false;
    }
    if (*bound == SIZE_UNKNOWN || size_is_known(size)) {
        *bound = size;
    }
    return true;
}

static bool match_shape(Bindings *bindings, const Entry *entry, const Shape *shape) {
    int run = shape->rank - entry->rank;
    if (run < 0 || (run > 0 && entry->run_at < 0)) {
        return false;
    }
    if (entry->run_is_shared) {
        if (bindings->run.rank == RANK_UNKNOWN) {
            bindings->run.rank = run;
            memcpy(bindings->run.dims, shape->dims + entry->run_at, (size_t)run * sizeof(Size));
        }
        if (bindings->run.rank != run) {
            return false;
        }
        for (int i = 0; i < run; i++) {
            if (!unify(&bindings->run.dims[i], shape->dims[entry->run_at + i])) {
                return false;
            }
        }
    }
    for (int i = 0; i < entry->rank; i++) {
        Size size = shape->dims[i < entry->run_at ? i : i + run];
        int64_t axis = entry->axes[i];
        if (axis >= 0 ? size_differs(axis, size)
                      : axis != -'?' && !unify(&bindings->sizes[-axis - 'a'], size)) {
            return false;
        }
    }
    return true;
}

static void match_operand(const Inference *in, int operand, const Entry *entry,
                          Bindings *bindings) {
    host_check(operand < in->op->operand_count, "%.*s is missing", STRING_ARGS(entry->name));
    const Type *type = in->operands[operand];
    const char *wanted = type_objection(bindings, entry->type, type->dtype);
    host_check(!wanted, "%.*s must have %s, not %s", STRING_ARGS(entry->name), wanted,
               dtype_name(type->dtype));
    host_check(match_shape(bindings, entry, &type->shape),
               "%.*s must have the shape %.*s, in agreement with the other operands, but is %s",
               STRING_ARGS(entry->name), (int)(entry->text.size - entry->type.size),
               entry->text.data + entry->type.size, describe_type(type).text);
}

static void type_result(const Bindings *bindings, const Entry *entry, Type *type) {
    char letter = entry->type.data[0];
    type->dtype =
        letter >= 'A' && letter <= 'Z' ? bindings->types[letter - 'A'] : named_type(entry->type);
    type->shape = SCALAR_SHAPE;
    for (int i = 0; i <= entry->rank; i++) {
        if (i == entry->run_at) {
            type->shape = shape_join(type->shape, &bindings->run, 0);
        }
        if (i < entry->rank) {
            int64_t axis = entry->axes[i];
            shape_push(&type->shape, axis >= 0      ? axis
                                     : axis == -'?' ? SIZE_UNKNOWN
                                                    : bindings->sizes[-axis - 'a']);
        }
    }
}

static Bindings no_bindings(void) {
    Bindings bindings = {.run = UNKNOWN_SHAPE};
    for (int i = 0; i < LETTERS; i++) {
        bindings.sizes[i] = SIZE_UNKNOWN;
    }
    return bindings;
}

void host_match(Inference *in, const char *signature) {
    Bindings bindings = no_bindings();
    Entry entry;
    const char *at = signature;
    for (int i = 0; *at && *at != '-'; i++) {
        at = parse_entry(at, &entry);
        match_operand(in, i, &entry, &bindings);
    }
    at += strspn(at, "-> ");
    for (int i = 0; *at; i++) {
        host_check(i < in->op->result_count, "result %d is missing", i);
        at = parse_entry(at, &entry);
        type_result(&bindings, &entry, &in->results[i]);
    }
}

void host_match_operand(Inference *in, int operand, const char *text) {
    Bindings bindings = no_bindings();
    Entry entry;
    parse_entry(text, &entry);
    match_operand(in, operand, &entry, &bindings);
}

Shape host_shape_operand(const Inference *in, int operand) {
    int64_t rank = shape_count(host_shape(in, operand));
    if (!size_is_known(rank)) {
        status_unwind(fail(RN_UNSUPPORTED, "the rank of the result depends on data"));
    }
    Shape shape = SCALAR_SHAPE;
    for (int64_t i = 0; i < rank; i++) {
        Size size = in->facts[operand] && rank <= MAX_FACTS ? in->facts[operand][i] : SIZE_UNKNOWN;
        shape_push(&shape, size_is_nonnegative(in->symbols, size) ? size : SIZE_UNKNOWN);
    }
    return shape;
}
