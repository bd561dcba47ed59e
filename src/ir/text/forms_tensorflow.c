// The custom forms of the tf_executor, tf_device and tfl dialects.
#include "ir/text/forms.h"

static const Type control_type = {.kind = TYPE_CONTROL};
static const Type bool_type = {.kind = TYPE_TENSOR, .dtype = DT_BOOL};
static const Type index_type = {.kind = TYPE_TENSOR, .dtype = DT_I32};
static const Type token_type = {TYPE_OPAQUE, DT_OPAQUE, .spelling = "!tf_executor.token"};
static const Type lite_control_type = {TYPE_OPAQUE, DT_OPAQUE, .spelling = "!tfl.control"};

static void print_attributes(Printer *p, const Op *op) {
    print_entries(p->out, " ", op->attrs, NULL, p->options);
}

// The terminator of the op's only block, if it has this name; else NULL.
static const Op *terminator_of(const Op *op, const char *name) {
    const Block *block = op_has_counts(op, op->result_count, 1) ? op->regions->first : NULL;
    bool fits = block && !block->next && block->arguments.count == 0;
    return fits && op_is_named(block->last, name) ? block->last : NULL;
}

static bool are_controls(const Op *op, int first) {
    for (int i = first; i < op->operand_count; i++) {
        if (op_operand(op, i)->type->kind != TYPE_CONTROL) {
            return false;
        }
    }
    return true;
}

// Whether the first `count` results have the types of the terminator's first operands.
static bool results_follow(const Op *op, const Op *terminator, int count) {
    for (int i = 0; i < count; i++) {
        if (i >= terminator->operand_count || op->results[i].type->kind == TYPE_CONTROL ||
            !type_equal(op->results[i].type, op_operand(terminator, i)->type)) {
            return false;
        }
    }
    return true;
}

// ---- tf_executor.graph {...} ----

static void parse_graph(Parser *p, Draft *d) {
    Region *region = parse_region(p, d, NULL);
    const Op *fetch = ensure_terminator(p, d, region, "tf_executor.fetch", NO_VALUES);
    for (int i = 0; i < fetch->operand_count; i++) {
        if (op_operand(fetch, i)->type->kind != TYPE_CONTROL) {
            draft_add_result(p, d, op_operand(fetch, i)->type);
        }
    }
    parse_attributes(p, d);
}

static bool fits_graph(const Op *op) {
    const Op *fetch = terminator_of(op, "tf_executor.fetch");
    return fetch && op->operand_count == 0 && results_follow(op, fetch, op->result_count) &&
           are_controls(fetch, op->result_count);
}

static void print_graph(Printer *p, const Op *op) {
    print_char(p->out, ' ');
    print_region(p, op->regions, true);
    print_attributes(p, op);
}

// ---- tf_executor.island(%control) {...}, or with `wraps` and one op ----

static void parse_wrapper(Parser *p, Draft *d, const char *keyword, const char *terminator,
                          const Type *control) {
    if (scan_take(&p->scanner, '(')) {
        parse_operands(p, d);
        scan_expect(&p->scanner, ')');
        draft_fill_types(p, d, control, SIZE_MAX);
    }
    Values yielded = NO_VALUES;
    if (scan_take_word(&p->scanner, keyword)) {
        yielded = op_results(parse_wrapped_op(p, d));
    } else {
        parse_region(p, d, NULL);
    }
    const Op *yield = ensure_terminator(p, d, d->regions.at[0], terminator, yielded);
    for (int i = 0; i < yield->operand_count; i++) {
        draft_add_result(p, d, op_operand(yield, i)->type);
    }
    draft_add_result(p, d, control);
    parse_attributes(p, d);
}

static void parse_island(Parser *p, Draft *d) {
    parse_wrapper(p, d, "wraps", "tf_executor.yield", &control_type);
}

static void parse_control_node(Parser *p, Draft *d) {
    parse_wrapper(p, d, "controls", "tfl.yield", &lite_control_type);
}

static bool fits_island(const Op *op) {
    const Op *yield = terminator_of(op, "tf_executor.yield");
    return yield && op->result_count == yield->operand_count + 1 && are_controls(op, 0) &&
           results_follow(op, yield, yield->operand_count) &&
           op->results[yield->operand_count].type->kind == TYPE_CONTROL;
}

static bool island_wraps(const Op *op) {
    const Op *yield = op_body(op, 0)->last;
    const Op *inner = op_body(op, 0)->first;
    if (op->attrs.count > 0 || yield->attrs.count > 0 || inner->next != yield ||
        inner->result_count != yield->operand_count || inner->region_count > 0) {
        return false;
    }
    for (int i = 0; i < inner->result_count; i++) {
        if (op_operand(yield, i) != &inner->results[i]) {
            return false;
        }
    }
    return true;
}

static void print_island(Printer *p, const Op *op) {
    if (op->operand_count > 0) {
        print_char(p->out, '(');
        print_operands(p, op, 0);
        print_char(p->out, ')');
    }
    if (island_wraps(op)) {
        text_puts(p->out, " wraps ");
        print_generic(p, op_body(op, 0)->first);
    } else {
        print_graph(p, op);
    }
}

// ---- The executor's control flow: operands, then one type or a whole signature ----

// What the one type of a short form stands for. In `operands` and `results`, T is that type, b a
// bool, i an index and k a token; control operands and one control result follow them.
typedef struct Pattern {
    const char *name, *operands, *results;
} Pattern;

static const Pattern patterns[] = {
    {"tf_executor.Switch", "Tb", "TT"},
    {"tf_executor.Merge", "TT", "Ti"},
    {"tf_executor.Enter", "T", "T"},
    {"tf_executor.Exit", "T", "T"},
    {"tf_executor.LoopCond", "T", "T"},
    {"tf_executor.NextIteration.Source", "", "Tk"},
    {"tf_executor.NextIteration.Sink", "kT", NULL},
};

static const Pattern *pattern_of(const char *name) {
    const Pattern *pattern = patterns;
    while (strcmp(pattern->name, name) != 0) {
        pattern++;
    }
    return pattern;
}

static const Type *pattern_type(char letter, const Type *given) {
    return letter == 'T'   ? given
           : letter == 'b' ? &bool_type
           : letter == 'i' ? &index_type
                           : &token_type;
}

static void parse_flow_types(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    scan_expect(s, ':');
    if (scan_peek(s) == '(') {
        parse_signature(p, d);
    } else {
        const Pattern *pattern = pattern_of(d->form->name);
        const Type *type = parse_type(s);
        for (const char *letter = pattern->operands; *letter; letter++) {
            ARRAY_PUSH(s->scratch, d->operand_types, pattern_type(*letter, type));
        }
        for (const char *letter = pattern->results; letter && *letter; letter++) {
            draft_add_result(p, d, pattern_type(*letter, type));
        }
        if (pattern->results) {
            draft_add_result(p, d, &control_type);
        }
    }
    draft_fill_types(p, d, &control_type, SIZE_MAX);
    parse_attributes(p, d);
}

// The one type that gives all the op's others; else NULL.
static const Type *short_type(const Op *op) {
    const Pattern *pattern = pattern_of(op->name->text);
    int operands = (int)strlen(pattern->operands);
    int results = pattern->results ? (int)strlen(pattern->results) : -1;
    if (!op_has_counts(op, results + 1, 0) || op->operand_count < operands ||
        !are_controls(op, operands) ||
        (results > 0 && op->results[results].type->kind != TYPE_CONTROL)) {
        return NULL;
    }
    const Type *type = results > 0 ? op->results->type : op_operand(op, 1)->type;
    bool fits = type->kind != TYPE_FUNCTION;
    for (int i = 0; i < operands; i++) {
        fits =
            fits && type_equal(op_operand(op, i)->type, pattern_type(pattern->operands[i], type));
    }
    for (int i = 0; i < results; i++) {
        fits = fits && type_equal(op->results[i].type, pattern_type(pattern->results[i], type));
    }
    return fits ? type : NULL;
}

static bool fits_flow(const Op *op) {
    return short_type(op) != NULL;
}

static void parse_flow(Parser *p, Draft *d) {
    parse_operands(p, d);
    parse_flow_types(p, d);
}

static void print_flow_type(Printer *p, const Op *op, const char *const *shown) {
    text_puts(p->out, " : ");
    ir_print_type(p->out, short_type(op));
    print_entries(p->out, " ", op->attrs, shown, p->options);
}

static void print_flow(Printer *p, const Op *op) {
    text_puts(p->out, op->operand_count > 0 ? " " : "");
    print_operands(p, op, 0);
    print_flow_type(p, op, NULL);
}

// `[%token] %a : type`
static void parse_sink(Parser *p, Draft *d) {
    scan_expect(&p->scanner, '[');
    parse_operand(p, d);
    scan_expect(&p->scanner, ']');
    parse_flow(p, d);
}

static void print_sink(Printer *p, const Op *op) {
    text_puts(p->out, " [");
    print_value(p, op_operand(op, 0));
    text_puts(p->out, "] ");
    print_operands(p, op, 1);
    print_flow_type(p, op, NULL);
}

// `%a frame "name" parallel_iterations 4 constant : type`
enum { DEFAULT_PARALLEL_ITERATIONS = 10 };

static void parse_enter(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    parse_operands(p, d);
    scan_expect_word(s, "frame");
    draft_add_attr(p, d, "frame_name", attr_string(s->arena, scan_string(s)));
    int64_t iterations =
        scan_take_word(s, "parallel_iterations") ? scan_integer(s) : DEFAULT_PARALLEL_ITERATIONS;
    draft_add_attr(p, d, "parallel_iterations", attr_int(s->arena, iterations));
    draft_add_attr(p, d, "is_constant", attr_bool(scan_take_word(s, "constant")));
    parse_flow_types(p, d);
}

static bool fits_enter(const Op *op) {
    const Attr *frame = op_attr(op, "frame_name");
    const Attr *iterations = op_attr(op, "parallel_iterations");
    const Attr *constant = op_attr(op, "is_constant");
    return fits_flow(op) && frame && frame->kind == ATTR_STRING &&
           (!iterations || iterations->kind == ATTR_INT) &&
           (!constant || constant->kind == ATTR_BOOL);
}

static void print_enter(Printer *p, const Op *op) {
    print_char(p->out, ' ');
    print_operands(p, op, 0);
    text_puts(p->out, " frame ");
    print_quoted(p->out, op_string(op, "frame_name", ""));
    int64_t iterations = op_int(op, "parallel_iterations", DEFAULT_PARALLEL_ITERATIONS);
    if (iterations != DEFAULT_PARALLEL_ITERATIONS) {
        text_puts(p->out, " parallel_iterations ");
        text_integer(p->out, iterations);
    }
    text_puts(p->out, op_bool(op, "is_constant", false) ? " constant" : "");
    print_flow_type(p, op,
                    (const char *[]){"frame_name", "parallel_iterations", "is_constant", NULL});
}

// An op that gives many results for a few characters pays for them, as an alias does.
static void add_results(Parser *p, Draft *d, const Type *type, int64_t count) {
    if (count < 0 || count > INT32_MAX / (int64_t)sizeof(Value)) {
        scan_fail(&p->scanner, d->start, "the number of results is out of range");
    }
    scan_spend(&p->scanner, (size_t)count * sizeof(Value));
    for (int64_t i = 0; i < count; i++) {
        draft_add_result(p, d, type);
    }
}

// `%a, %index of 3 (%control) : type`
static void parse_switch_n(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    parse_operands(p, d);
    scan_expect_word(s, "of");
    int64_t count = scan_integer(s);
    draft_add_attr(p, d, "num_outs", attr_int(s->arena, count));
    if (scan_take(s, '(')) {
        parse_operands(p, d);
        scan_expect(s, ')');
    }
    scan_expect(s, ':');
    const Type *type = parse_type(s);
    draft_fill_types(p, d, type, 1);
    draft_fill_types(p, d, &index_type, 2);
    draft_fill_types(p, d, &control_type, SIZE_MAX);
    add_results(p, d, type, count);
    draft_add_result(p, d, &control_type);
    parse_attributes(p, d);
}

// Without operands, the %names that follow may be the next op's results.
static bool next_are_results(Scanner *s) {
    const char *start = scan_here(s);
    while (scan_peek(s) == '%') {
        scan_sigil_name(s);
        if (!scan_take(s, ',')) {
            break;
        }
    }
    bool are_results = scan_peek(s) == '=' || scan_peek(s) == ':';
    s->at = start;
    return are_results;
}

static void parse_trigger(Parser *p, Draft *d) {
    if (!next_are_results(&p->scanner)) {
        parse_operands(p, d);
    }
    draft_fill_types(p, d, &control_type, SIZE_MAX);
    draft_add_result(p, d, &control_type);
    parse_attributes(p, d);
}

static bool fits_trigger(const Op *op) {
    return op_has_counts(op, 1, 0) && op->results->type->kind == TYPE_CONTROL &&
           op->operand_count > 0 && are_controls(op, 0);
}

static void print_trigger(Printer *p, const Op *op) {
    print_char(p->out, ' ');
    print_operands(p, op, 0);
    print_attributes(p, op);
}

// ---- tf_device ----

// Reads `[%a, %b] as %x: type` or `%a as %x: type`, and keeps it if it is of the kind asked for.
static void parse_replica_input(Parser *p, Draft *d, bool keep_lists, Arguments *arguments) {
    Scanner *s = &p->scanner;
    size_t before = d->operands.count;
    bool is_list = scan_take(s, '[');
    if (is_list) {
        parse_operands(p, d);
        scan_expect(s, ']');
    } else {
        parse_operand(p, d);
    }
    scan_expect_word(s, "as");
    Argument argument = parse_argument(p);
    if (is_list == keep_lists) {
        draft_fill_types(p, d, argument.type, SIZE_MAX);
        ARRAY_PUSH(s->scratch, *arguments, argument);
    } else {
        d->operands.count = before;
    }
}

static void parse_replicate(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    Arguments arguments = {0};
    Ints segments = {2};
    if (scan_take(s, '(')) {
        // The replicated inputs come before the packed ones, whatever their order in the text.
        const char *start = s->at;
        for (int kind = 0; kind < 2; kind++) {
            s->at = start;
            for (size_t i = 0; scan_list(s, i, ')'); i++) {
                parse_replica_input(p, d, kind == 0, &arguments);
            }
            segments.at[kind] = (int64_t)d->operands.count - (kind == 0 ? 0 : segments.at[0]);
        }
    }
    parse_attributes(p, d);
    AttrList attrs = {d->attrs.at, d->attrs.count};
    const Attr *replicas = attrs_find(attrs, "n");
    if (!replicas || replicas->kind != ATTR_INT) {
        scan_fail(s, d->start, "the op needs an integer attribute 'n'");
    }
    if (!attrs_find(attrs, "operandSegmentSizes")) {
        draft_add_segments(p, d, segments);
    }
    Region *region = parse_region(p, d, &arguments);
    const Op *end = ensure_terminator(p, d, region, "tf_device.return", NO_VALUES);
    for (int i = 0; i < end->operand_count; i++) {
        add_results(p, d, op_operand(end, i)->type, replicas->integer);
    }
}

static void parse_channel(Parser *p, Draft *d, const char *host) {
    Scanner *s = &p->scanner;
    draft_add_attr(p, d, "key", attr_string(s->arena, scan_string(s)));
    draft_add_attr(p, d, host, attr_string(s->arena, scan_string(s)));
    parse_attributes(p, d);
}

// `%a "key" "host" : type`
static void parse_send(Parser *p, Draft *d) {
    parse_operand(p, d);
    parse_channel(p, d, "dst_host");
    parse_operand_types(p, d);
}

// `"key" "host" : type`
static void parse_receive(Parser *p, Draft *d) {
    parse_channel(p, d, "src_host");
    scan_expect(&p->scanner, ':');
    draft_add_result(p, d, parse_type(&p->scanner));
}

const Form tensorflow_forms[] = {
    {"tf_executor.island", parse_island, print_island, fits_island, island_wraps},
    {"tf_executor.yield", parse_return, print_return, fits_return},
    {"tf_executor.graph", parse_graph, print_graph, fits_graph},
    {"tf_executor.fetch", parse_return, print_return, fits_return},
    {"tf_executor.Switch", parse_flow, print_flow, fits_flow},
    {"tf_executor._SwitchN", parse_switch_n},
    {"tf_executor.Merge", parse_flow, print_flow, fits_flow},
    {"tf_executor.Enter", parse_enter, print_enter, fits_enter},
    {"tf_executor.Exit", parse_flow, print_flow, fits_flow},
    {"tf_executor.LoopCond", parse_flow, print_flow, fits_flow},
    {"tf_executor.NextIteration.Source", parse_flow, print_flow, fits_flow},
    {"tf_executor.NextIteration.Sink", parse_sink, print_sink, fits_flow},
    {"tf_executor.ControlTrigger", parse_trigger, print_trigger, fits_trigger},
    {"tf_device.return", parse_return, print_return, fits_return},
    {"tf_device.replicate", parse_replicate},
    {"tf_device.send", parse_send},
    {"tf_device.receive", parse_receive},
    {"tfl.control_node", parse_control_node},
    {0},
};
