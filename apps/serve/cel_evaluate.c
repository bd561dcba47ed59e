// Evaluating CEL. An error is a value, which `&&`, `||`, all() and exists() can absorb.
// Before any call, what depends on tensors is open: it may turn out as any value, or an error.
#include "serve/cel.h"

#include "base/checked.h"

typedef struct Scope {
    Call *call; // has no inputs before any call
    CelValue variables[CEL_MAX_VARIABLES];
} Scope;

static CelValue evaluate(Scope *s, const Cel *x);

static CelValue error(const char *message) {
    return (CelValue){.error = message};
}

static CelValue text(const char *string) {
    return (CelValue){.string = string_from(string)};
}

static bool equal(CelValue a, CelValue b) {
    bool same = a.number == b.number && a.count == b.count && string_equal(a.string, b.string);
    for (size_t i = 0; same && i < a.count; i++) {
        same = equal(a.items[i], b.items[i]);
    }
    return same;
}

static CelValue list_of(Scope *s, const Cel *x, const Tensor *tensor) {
    ARRAY(CelValue) items = {0};
    Arena *arena = s->call->arena;
    for (size_t i = 0; x->op == CEL_ALL_INPUTS && i < rn_signature_input_count(s->call->signature);
         i++) {
        ARRAY_PUSH(arena, items, text(rn_signature_input(s->call->signature, i)->name));
    }
    for (int i = 0; tensor && i < tensor->shape.rank; i++) {
        ARRAY_PUSH(arena, items, (CelValue){tensor->shape.dims[i]});
    }
    bool is_open = false;
    for (; x && x->op == CEL_LIST; x = x->b) {
        CelValue item = evaluate(s, x->a);
        if (item.error) {
            return item;
        }
        is_open |= item.is_open;
        ARRAY_PUSH(arena, items, item);
    }
    return (CelValue){.items = items.at, .count = items.count, .is_open = is_open};
}

static bool decides(CelValue value, bool deciding) {
    return !value.error && !value.is_open && value.number == deciding;
}

// `a` has not decided. `deciding` settles the result; failing that an open value does, or an error.
static CelValue either(CelValue a, CelValue b, bool deciding) {
    return decides(b, deciding) || b.is_open || !(a.error || a.is_open) ? b : a;
}

static CelValue quantify(Scope *s, const Cel *x, CelValue list) {
    bool deciding = x->op == CEL_EXISTS;
    CelValue result = {!deciding};
    for (size_t i = 0; i < list.count && !decides(result, deciding); i++) {
        s->variables[x->value.number] = list.items[i];
        result = either(result, evaluate(s, x->b), deciding);
    }
    return result;
}

static CelValue arithmetic(CelOp op, int64_t a, int64_t b) {
    int64_t result = 0;
    bool fits = op == CEL_ADD   ? CHECKED_ADD(a, b, &result)
                : op == CEL_SUB ? !__builtin_sub_overflow(a, b, &result)
                : op == CEL_MUL ? CHECKED_MUL(a, b, &result)
                                : a != INT64_MIN || b != -1;
    if (!fits || (op >= CEL_DIV && b == 0)) {
        return error(fits ? "division by zero" : "integer overflow");
    }
    return (CelValue){op == CEL_DIV ? a / b : op == CEL_REM ? a % b : result};
}

static CelValue apply_binary(Scope *s, const Cel *x, CelValue a, CelValue b) {
    switch (x->op) {
    case CEL_INDEX:
        if (x->type == CEL_TENSOR) {
            int index = call_find_input(s->call, b.string);
            return index < 0 ? (CelValue){.error = "no such input", .missing_input = b.string}
                             : (CelValue){index, .is_open = !s->call->inputs};
        }
        return (uint64_t)b.number < a.count ? a.items[b.number] : error("index out of range");
    case CEL_IN:
        for (size_t i = 0; i < b.count; i++) {
            if (equal(a, b.items[i])) {
                return (CelValue){true};
            }
        }
        return (CelValue){false};
    case CEL_EQUAL:
    case CEL_UNEQUAL:
        return (CelValue){equal(a, b) == (x->op == CEL_EQUAL)};
    case CEL_LESS:
    case CEL_AT_LEAST:
        return (CelValue){(a.number < b.number) == (x->op == CEL_LESS)};
    case CEL_MORE:
    case CEL_AT_MOST:
        return (CelValue){(a.number > b.number) == (x->op == CEL_MORE)};
    default:
        return x->type == CEL_STRING
                   ? text(arena_printf(s->call->arena, "%.*s%.*s", STRING_ARGS(a.string),
                                       STRING_ARGS(b.string)))
                   : arithmetic(x->op, a.number, b.number);
    }
}

static CelValue apply(Scope *s, const Cel *x, CelValue a) {
    switch (x->op) {
    case CEL_SHAPE:
        return list_of(s, x, &s->call->inputs[a.number]);
    case CEL_DTYPE:
        return text(dtype_name(s->call->inputs[a.number].dtype));
    case CEL_ELEMENTS:
        return (CelValue){tensor_count(&s->call->inputs[a.number])};
    case CEL_SIZE:
        for (size_t i = 0; i < a.string.size; i++) {
            a.count += (a.string.data[i] & 0xc0) != 0x80;
        } // code points
        return (CelValue){(int64_t)a.count};
    case CEL_TO_STRING:
        return x->a->type == CEL_STRING
                   ? a
                   : text(x->a->type == CEL_BOOL
                              ? (a.number ? "true" : "false")
                              : arena_printf(s->call->arena, "%jd", (intmax_t)a.number));
    case CEL_NOT:
        return (CelValue){!a.number};
    case CEL_CHOICE:
        return evaluate(s, a.number ? x->b : x->c);
    default:
        return quantify(s, x, a);
    }
}

static CelValue evaluate(Scope *s, const Cel *x) {
    switch (x->op) {
    case CEL_LITERAL:
        return x->value;
    case CEL_VARIABLE:
        return s->variables[x->value.number];
    case CEL_SIGNATURE:
        return text(rn_signature_key(s->call->signature));
    case CEL_LIST:
    case CEL_ALL_INPUTS:
        return list_of(s, x, NULL);
    default:
        break;
    }
    CelValue a = evaluate(s, x->a);
    if (x->op == CEL_AND || x->op == CEL_OR) {
        bool deciding = x->op == CEL_OR;
        return decides(a, deciding) ? a : either(a, evaluate(s, x->b), deciding);
    }
    bool needs_both_sides = x->op == CEL_INDEX || x->op >= CEL_EQUAL;
    if (a.error || !needs_both_sides) {
        return a.error || a.is_open ? a : apply(s, x, a);
    }
    CelValue b = evaluate(s, x->b);
    return b.error || b.is_open ? b : a.is_open ? a : apply_binary(s, x, a, b);
}

CelValue cel_evaluate(const Cel *expression, Call *call) {
    return evaluate(&(Scope){call}, expression);
}

String cel_missing_input(Arena *arena, const Cel *condition, const rn_signature *signature) {
    CelValue value = cel_evaluate(condition, &(Call){.arena = arena, .signature = signature});
    if (!value.is_open || condition->op != CEL_AND) {
        return value.missing_input;
    }
    // Whatever the open side turns out to be, an error on the other leaves this false or an error.
    String first = cel_missing_input(arena, condition->a, signature);
    return first.size ? first : cel_missing_input(arena, condition->b, signature);
}
