// The custom forms of MLIR's own dialects: builtin, func, arith, cf, tensor and ml_program.
#include "ir/text/forms.h"

static bool has_attr(const Op *op, const char *name, AttrKind kind) {
    const Attr *attr = op_attr(op, name);
    return attr && attr->kind == kind;
}

static void parse_symbol_name(Parser *p, Draft *d) {
    draft_add_attr(p, d, "sym_name", attr_string(p->scanner.arena, scan_symbol(&p->scanner)));
}

static void parse_visibility(Parser *p, Draft *d) {
    static const char *const words[] = {"private", "public", "nested"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (scan_take_word(&p->scanner, words[i])) {
            draft_add_attr(p, d, "sym_visibility", attr_text(p->scanner.arena, words[i]));
        }
    }
}

// ---- module @name attributes {...} {...} ----

static void parse_module(Parser *p, Draft *d) {
    if (scan_peek(&p->scanner) == '@') {
        parse_symbol_name(p, d);
    }
    if (scan_take_word(&p->scanner, "attributes")) {
        parse_entries(&p->scanner, &d->attrs);
    }
    Region *region = parse_region(p, d, NULL);
    if (!region->first) {
        region_add_block(region);
    }
}

static bool fits_module(const Op *op) {
    return op_has_counts(op, 0, 1) && op->operand_count == 0 && op->regions->first &&
           op->regions->first->arguments.count == 0 &&
           (!op_attr(op, "sym_name") || has_attr(op, "sym_name", ATTR_STRING));
}

static void print_module(Printer *p, const Op *op) {
    if (op_attr(op, "sym_name")) {
        print_char(p->out, ' ');
        print_symbol(p->out, op_attr(op, "sym_name")->string);
    }
    print_entries(p->out, " attributes ", op->attrs, (const char *[]){"sym_name", NULL},
                  p->options);
    print_char(p->out, ' ');
    print_region(p, op->regions, true);
}

// ---- func.func private @name(%a: type {...}) -> (type {...}) attributes {...} {...} ----

// The attributes of each argument, or of each result.
typedef struct Dicts {
    ARRAY(const Attr *) list;
    bool any;
} Dicts;

static void parse_optional_dict(Scanner *s, Dicts *dicts) {
    const Attr *dict = scan_peek(s) == '{' ? parse_attr(s) : attr_dict(s->arena, NO_ATTRS);
    dicts->any = dicts->any || dict->dict.count > 0;
    ARRAY_PUSH(s->scratch, dicts->list, dict);
}

static void add_dicts(Parser *p, Draft *d, const char *name, const Dicts *dicts) {
    if (dicts->any) {
        draft_add_attr(p, d, name, attr_array(p->scanner.arena, dicts->list.at, dicts->list.count));
    }
}

static void parse_function(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    parse_visibility(p, d);
    parse_symbol_name(p, d);
    Arguments arguments = {0};
    TypeList inputs = {0};
    Dicts input_dicts = {0};
    scan_expect(s, '(');
    bool has_names = scan_peek(s) == '%';
    for (size_t i = 0; scan_list(s, i, ')'); i++) {
        if (has_names) {
            ARRAY_PUSH(s->scratch, arguments, parse_argument(p));
        }
        ARRAY_PUSH(s->scratch, inputs, has_names ? arguments.at[i].type : parse_type(s));
        parse_optional_dict(s, &input_dicts);
        parse_unused_location(p);
    }
    TypeList results = {0};
    Dicts result_dicts = {0};
    if (scan_take_text(s, "->")) {
        bool is_list = scan_take(s, '(');
        for (size_t i = 0; is_list ? scan_list(s, i, ')') : i == 0; i++) {
            ARRAY_PUSH(s->scratch, results, parse_type(s));
            if (is_list) {
                parse_optional_dict(s, &result_dicts);
            }
        }
    }
    const Type *type =
        type_function(s->arena, inputs.at, (int)inputs.count, results.at, (int)results.count);
    draft_add_attr(p, d, "function_type", attr_type(s->arena, type));
    add_dicts(p, d, "arg_attrs", &input_dicts);
    add_dicts(p, d, "res_attrs", &result_dicts);
    if (scan_take_word(s, "attributes")) {
        parse_entries(s, &d->attrs);
    }
    if (scan_peek(s) == '{' && (s->end - s->at < 2 || s->at[1] != '-')) {
        parse_region(p, d, &arguments);
    } else {
        draft_add_region(p, d);
    }
}

static bool fits_function(const Op *op) {
    const Attr *visibility = op_attr(op, "sym_visibility");
    return op_has_counts(op, 0, 1) && op->operand_count == 0 &&
           has_attr(op, "sym_name", ATTR_STRING) && has_attr(op, "function_type", ATTR_TYPE) &&
           op_attr(op, "function_type")->type->kind == TYPE_FUNCTION &&
           (!visibility ||
            (visibility->kind == ATTR_STRING &&
             (string_is(visibility->string, "private") || string_is(visibility->string, "public") ||
              string_is(visibility->string, "nested"))));
}

// Where there is a body, its types are printed: a pass may not have updated `function_type` yet.
static void print_function_results(Printer *p, const Op *op, const Type *type) {
    const Block *body = op->regions->first;
    const Op *end =
        body && !body->next && body->last && op_code(body->last) == OP_RETURN ? body->last : NULL;
    int count = end ? end->operand_count : type->part_count - type->input_count;
    const Attr *dicts = op_attr(op, "res_attrs");
    for (int i = 0; i < count; i++) {
        const Type *result = end ? op_operand(end, i)->type : type->parts[type->input_count + i];
        bool is_list =
            count > 1 || attr_dict_at(dicts, 0).count > 0 || result->kind == TYPE_FUNCTION;
        text_puts(p->out, i > 0 ? ", " : is_list ? " -> (" : " -> ");
        ir_print_type(p->out, result);
        print_entries(p->out, " ", attr_dict_at(dicts, i), NULL, p->options);
        text_puts(p->out, is_list && i + 1 == count ? ")" : "");
    }
}

static void print_function(Printer *p, const Op *op) {
    static const char *const shown[] = {"sym_name",  "sym_visibility", "function_type",
                                        "arg_attrs", "res_attrs",      NULL};
    const Type *type = op_attr(op, "function_type")->type;
    const Block *body = op->regions->first;
    if (op_attr(op, "sym_visibility")) {
        text_printf(p->out, " %s", op_attr(op, "sym_visibility")->string.data);
    }
    print_char(p->out, ' ');
    print_symbol(p->out, op_attr(op, "sym_name")->string);
    print_char(p->out, '(');
    const Attr *dicts = op_attr(op, "arg_attrs");
    for (int i = 0; i < (body ? (int)body->arguments.count : type->input_count); i++) {
        print_comma(p->out, i);
        if (body) {
            print_value(p, body->arguments.at[i]);
            text_puts(p->out, ": ");
        }
        ir_print_type(p->out, body ? body->arguments.at[i]->type : type->parts[i]);
        print_entries(p->out, " ", attr_dict_at(dicts, i), NULL, p->options);
    }
    print_char(p->out, ')');
    print_function_results(p, op, type);
    print_entries(p->out, " attributes ", op->attrs, shown, p->options);
    if (body) {
        print_char(p->out, ' ');
        print_region(p, op->regions, true);
    }
}

// ---- return %a, %b : type, type ----

void parse_return(Parser *p, Draft *d) {
    parse_attributes(p, d);
    parse_operands(p, d);
    parse_operand_types(p, d);
    parse_attributes(p, d);
}

bool fits_return(const Op *op) {
    return op_has_counts(op, 0, 0) && op->attrs.count == 0 && !op->next;
}

void print_return(Printer *p, const Op *op) {
    if (op->operand_count > 0) {
        print_char(p->out, ' ');
        print_operands(p, op, 0);
        text_append(p->out, " : ", 3);
        print_operand_types(p, op);
    }
}

// ---- call @name(%a) {...} : (type) -> type ----

static void parse_reference(Parser *p, Draft *d, const char *name) {
    draft_add_attr(p, d, name, attr_symbol(p->scanner.arena, scan_symbol(&p->scanner)));
}

static void parse_call(Parser *p, Draft *d) {
    parse_reference(p, d, "callee");
    scan_expect(&p->scanner, '(');
    parse_operands(p, d);
    scan_expect(&p->scanner, ')');
    parse_attributes(p, d);
    scan_expect(&p->scanner, ':');
    parse_signature(p, d);
}

static bool fits_call(const Op *op) {
    return op_has_counts(op, op->result_count, 0) && has_attr(op, "callee", ATTR_SYMBOL) &&
           !op_attr(op, "callee")->dict.at;
}

static void print_call(Printer *p, const Op *op) {
    print_char(p->out, ' ');
    print_symbol(p->out, op_attr(op, "callee")->string);
    print_char(p->out, '(');
    print_operands(p, op, 0);
    print_char(p->out, ')');
    print_entries(p->out, " ", op->attrs, (const char *[]){"callee", NULL}, p->options);
    print_signature(p, op);
}

// ---- arith.constant {...} value ----

// NULL for an attribute without a type.
static const Type *type_of_attr(const Attr *value) {
    static const Type i1 = {.kind = TYPE_ELEMENT, .dtype = DT_BOOL};
    static const Type i64 = {.kind = TYPE_ELEMENT, .dtype = DT_I64};
    static const Type f32 = {.kind = TYPE_ELEMENT, .dtype = DT_F32};
    switch (value->kind) {
    case ATTR_CONSTANT:
        return value->constant->type;
    case ATTR_BOOL:
        return &i1;
    case ATTR_INT:
        return value->type ? value->type : &i64;
    case ATTR_FLOAT:
        return value->type ? value->type : &f32;
    case ATTR_OPAQUE:
        return value->type;
    default:
        return NULL;
    }
}

static void parse_constant(Parser *p, Draft *d) {
    parse_attributes(p, d);
    const char *start = scan_here(&p->scanner);
    const Attr *value = parse_attr(&p->scanner);
    if (!type_of_attr(value)) {
        scan_fail(&p->scanner, start, "expected a value with a type");
    }
    draft_add_attr(p, d, "value", value);
    draft_add_result(p, d, type_of_attr(value));
}

static bool fits_constant(const Op *op) {
    const Attr *value = op_attr(op, "value");
    return op_has_counts(op, 1, 0) && op->operand_count == 0 && value && type_of_attr(value) &&
           type_equal(type_of_attr(value), op->results->type);
}

static void print_constant(Printer *p, const Op *op) {
    print_entries(p->out, " ", op->attrs, (const char *[]){"value", NULL}, p->options);
    print_char(p->out, ' ');
    print_attr(p->out, op_attr(op, "value"), p->options);
}

// ---- Forms that are read, and printed as generic ----

// `%a, %b {...} : type`, or `(%a, %b) {...} : (type, type) -> type`
void parse_short_form(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    bool has_brackets = scan_take(s, '(');
    parse_operands(p, d);
    if (has_brackets) {
        scan_expect(s, ')');
    }
    parse_attributes(p, d);
    scan_expect(s, ':');
    if (scan_peek(s) == '(') {
        parse_signature(p, d);
    } else {
        draft_add_result(p, d, parse_type(s));
        draft_fill_types(p, d, d->result_types.at[0], SIZE_MAX);
    }
}

// `%a : type to type`
static void parse_cast(Parser *p, Draft *d) {
    parse_operands(p, d);
    parse_attributes(p, d);
    parse_operand_types(p, d);
    scan_expect_word(&p->scanner, "to");
    do {
        draft_add_result(p, d, parse_type(&p->scanner));
    } while (scan_take(&p->scanner, ','));
    parse_attributes(p, d);
}

// `^name(%a : type)`. Returns the number of operands.
static int64_t parse_jump(Parser *p, Draft *d) {
    size_t before = d->operands.count;
    parse_successor(p, d);
    if (scan_take(&p->scanner, '(')) {
        parse_operands(p, d);
        parse_operand_types(p, d);
        scan_expect(&p->scanner, ')');
    }
    return (int64_t)(d->operands.count - before);
}

static void parse_branch(Parser *p, Draft *d) {
    parse_jump(p, d);
    parse_attributes(p, d);
}

void draft_add_segments(Parser *p, Draft *d, Ints sizes) {
    Arena *arena = p->scanner.arena;
    Attr *attr = NEW(arena, Attr);
    *attr = *attr_ints(arena, sizes.at, sizes.count);
    attr->type = type_element(arena, DT_I32);
    draft_add_attr(p, d, "operandSegmentSizes", attr);
}

static void parse_conditional_branch(Parser *p, Draft *d) {
    Ints sizes = {3, {1}};
    parse_operand(p, d);
    draft_fill_types(p, d, type_element(p->scanner.arena, DT_BOOL), 1);
    for (int i = 1; i < sizes.count; i++) {
        scan_expect(&p->scanner, ',');
        sizes.at[i] = parse_jump(p, d);
    }
    draft_add_segments(p, d, sizes);
    parse_attributes(p, d);
}

// `private mutable @name(value) : type`
static void parse_global(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    parse_visibility(p, d);
    if (scan_take_word(s, "mutable")) {
        draft_add_attr(p, d, "is_mutable", attr_unit());
    }
    parse_symbol_name(p, d);
    if (scan_take(s, '(')) {
        draft_add_attr(p, d, "value", parse_attr(s));
        scan_expect(s, ')');
    }
    scan_expect(s, ':');
    draft_add_attr(p, d, "type", attr_type(s->arena, parse_type(s)));
    parse_attributes(p, d);
}

// `@name : type`
static void parse_global_load(Parser *p, Draft *d) {
    parse_reference(p, d, "global");
    parse_attributes(p, d);
    scan_expect(&p->scanner, ':');
    draft_add_result(p, d, parse_type(&p->scanner));
    parse_attributes(p, d);
}

// `@name = %a : type`
static void parse_global_store(Parser *p, Draft *d) {
    parse_reference(p, d, "global");
    scan_expect(&p->scanner, '=');
    parse_operand(p, d);
    parse_attributes(p, d);
    parse_operand_types(p, d);
    parse_attributes(p, d);
}

const Form builtin_forms[] = {
    {"func.func", parse_function, print_function, fits_function, .is_isolated = true},
    {"func.return", parse_return, print_return, fits_return},
    {"func.call", parse_call, print_call, fits_call},
    {"builtin.module", parse_module, print_module, fits_module, .is_isolated = true},
    {"builtin.unrealized_conversion_cast", parse_cast},
    {"arith.constant", parse_constant, print_constant, fits_constant},
    {"arith.addf", parse_short_form},
    {"arith.subf", parse_short_form},
    {"arith.mulf", parse_short_form},
    {"arith.divf", parse_short_form},
    {"arith.addi", parse_short_form},
    {"arith.subi", parse_short_form},
    {"arith.muli", parse_short_form},
    {"tensor.cast", parse_cast},
    {"cf.br", parse_branch},
    {"cf.cond_br", parse_conditional_branch},
    {"ml_program.func", parse_function, print_function, fits_function, .is_isolated = true},
    {"ml_program.return", parse_return, print_return, fits_return},
    {"ml_program.global", parse_global},
    {"ml_program.global_load", parse_global_load},
    {"ml_program.global_load_const", parse_global_load},
    {"ml_program.global_store", parse_global_store},
    {0},
};

static const Form *find_in(const Form *forms, String name) {
    for (const Form *form = forms; form->name; form++) {
        if (strncmp(form->name, name.data, name.size) == 0 && form->name[name.size] == '\0') {
            return form;
        }
    }
    return NULL;
}

const Form *form_find(String name) {
    static const char *const short_names[][2] = {
        {"return", "func.return"},
        {"call", "func.call"},
        {"module", "builtin.module"},
        {"unrealized_conversion_cast", "builtin.unrealized_conversion_cast"},
    };
    // Nearly all ops are tf.* or rn.*, which have no custom forms.
    if (name.size < 3 || memcmp(name.data, "tf.", 3) == 0 || memcmp(name.data, "rn.", 3) == 0) {
        return NULL;
    }
    if (memcmp(name.data, "tf", 2) == 0) {
        return find_in(tensorflow_forms, name);
    }
    for (size_t i = 0; i < COUNT_OF(short_names); i++) {
        if (string_is(name, short_names[i][0])) {
            return find_in(builtin_forms, string_from(short_names[i][1]));
        }
    }
    return find_in(builtin_forms, name);
}
