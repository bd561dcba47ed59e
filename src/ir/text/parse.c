// Parsing ops, regions and whole modules: names of values and blocks, and locations.
#include "ir/text/forms.h"
#include "ir/verify.h"

// Aliases may expand a text to this many times its size, or to this many bytes. Call stacks in
// locations, the heaviest real use, come to about 20 times.
enum { EXPANSION_FACTOR = 64, EXPANSION_FLOOR = 8 << 20 };

// A use that comes before its definition.
typedef struct Forward {
    Value stand_in;
    Operand operand;
    struct Forward *next;
} Forward;

typedef struct Definition {
    Value *values; // NULL while the name is not in scope
    int count;
    Forward *forwards;
    struct Definition *older; // in the same region
} Definition;

typedef struct Jump {
    Block **target;
    String label;
} Jump;

// One for each open region.
typedef struct Scope {
    Table *values; // shared with the regions around, up to an isolated one
    Definition *newest;
    Table blocks;
    ARRAY(Jump) jumps;
} Scope;

// A loc(...) with aliases, which may be defined at the end of the text.
typedef struct LateLocation {
    Op *op;
    String text;
} LateLocation;

// ---- Values ----

static Definition *definition_of(Parser *p, String name) {
    TableEntry *entry = table_entry(p->scope->values, name);
    if (!entry->value) {
        entry->value = NEW(p->scope->values->arena, Definition);
    }
    return entry->value;
}

static Value *checked_use(Parser *p, const Definition *definition, Operand use, const Type *type) {
    Scanner *s = &p->scanner;
    if (use.index >= definition->count) {
        scan_fail(s, use.name.data, "%.*s has only %d results", STRING_ARGS(use.name),
                  definition->count);
    }
    Value *value = &definition->values[use.index];
    if (value->type != type && !type_equal(value->type, type)) {
        Text types = {.arena = s->scratch};
        ir_print_type(&types, value->type);
        text_puts(&types, ", but is used as ");
        ir_print_type(&types, type);
        scan_fail(s, use.name.data, "%.*s has type %s", STRING_ARGS(use.name), text_string(&types));
    }
    return value;
}

static Value *resolve(Parser *p, Operand operand, const Type *type) {
    Definition *definition = definition_of(p, operand.name);
    if (definition->values) {
        return checked_use(p, definition, operand, type);
    }
    Forward *forward = NEW(p->scanner.arena, Forward);
    *forward = (Forward){{.type = type}, operand, definition->forwards};
    definition->forwards = forward;
    return &forward->stand_in;
}

static void define(Parser *p, String name, Value *values, int count) {
    Definition *definition = definition_of(p, name);
    if (definition->values) {
        scan_fail(&p->scanner, name.data, "%.*s is defined twice", STRING_ARGS(name));
    }
    Forward *forward = definition->forwards;
    *definition = (Definition){values, count, NULL, p->scope->newest};
    p->scope->newest = definition;
    for (; forward; forward = forward->next) {
        value_replace(&forward->stand_in,
                      checked_use(p, definition, forward->operand, forward->stand_in.type));
    }
}

static void require_all_defined(Parser *p, const Table *values) {
    for (size_t i = 0; i < values->entries.count; i++) {
        const Forward *forward = ((const Definition *)values->entries.at[i].value)->forwards;
        while (forward && forward->next) {
            forward = forward->next;
        }
        if (forward) {
            String name = forward->operand.name;
            scan_fail(&p->scanner, name.data, "%.*s is not defined", STRING_ARGS(name));
        }
    }
}

static String parse_name(Scanner *s, char sigil, const char *what) {
    if (scan_peek(s) != sigil) {
        scan_fail(s, s->at, "expected the %cname of a %s", sigil, what);
    }
    return scan_sigil_name(s);
}

static int parse_count(Scanner *s, int least) {
    const char *start = scan_here(s);
    int64_t count = scan_integer(s);
    if (count < least || count > INT32_MAX) {
        scan_fail(s, start, "the number of a result is out of range");
    }
    return (int)count;
}

// ---- The parts of an op ----

void parse_operand(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    Operand operand = {parse_name(s, '%', "value"), 0};
    if (s->at < s->end && *s->at == '#') {
        s->at++;
        operand.index = parse_count(s, 0);
    }
    ARRAY_PUSH(s->scratch, d->operands, operand);
}

void parse_operands(Parser *p, Draft *d) {
    if (scan_peek(&p->scanner) == '%') {
        do {
            parse_operand(p, d);
        } while (scan_take(&p->scanner, ','));
    }
}

void parse_operand_types(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    for (char separator = ':'; d->operand_types.count < d->operands.count; separator = ',') {
        scan_expect(s, separator);
        ARRAY_PUSH(s->scratch, d->operand_types, parse_type(s));
    }
}

void parse_signature(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    if (scan_peek(s) != '(') {
        scan_fail(s, s->at, "expected a function type");
    }
    parse_result_types(s, &d->operand_types);
    if (!scan_take_text(s, "->")) {
        scan_fail(s, s->at, "expected '->'");
    }
    parse_result_types(s, &d->result_types);
}

void parse_attributes(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    if (scan_take(s, '<')) {
        parse_entries(s, &d->attrs);
        scan_expect(s, '>');
    }
    if (scan_peek(s) == '{' && (s->end - s->at < 2 || s->at[1] != '-')) {
        parse_entries(s, &d->attrs);
    }
}

void parse_successor(Parser *p, Draft *d) {
    ARRAY_PUSH(p->scanner.scratch, d->successors, parse_name(&p->scanner, '^', "block"));
}

// What the brackets of a loc(...) hold; no data where there is none.
static String parse_location_text(Scanner *s) {
    if (!scan_take_word(s, "loc")) {
        return (String){0};
    }
    if (scan_peek(s) != '(') {
        scan_expect(s, '(');
    }
    const char *from = s->at + 1;
    scan_balanced(s);
    return (String){from, s->at - 1 - from};
}

void parse_unused_location(Parser *p) {
    parse_location_text(&p->scanner);
}

Argument parse_argument(Parser *p) {
    Argument argument = {parse_name(&p->scanner, '%', "value"), NULL};
    scan_expect(&p->scanner, ':');
    argument.type = parse_type(&p->scanner);
    return argument;
}

void draft_add_attr(Parser *p, Draft *d, const char *name, const Attr *value) {
    ARRAY_PUSH(p->scanner.scratch, d->attrs, (NamedAttr){name, value});
}

void draft_add_result(Parser *p, Draft *d, const Type *type) {
    ARRAY_PUSH(p->scanner.scratch, d->result_types, type);
}

void draft_fill_types(Parser *p, Draft *d, const Type *type, size_t count) {
    while (d->operand_types.count < count && d->operand_types.count < d->operands.count) {
        ARRAY_PUSH(p->scanner.scratch, d->operand_types, type);
    }
}

Region *draft_add_region(Parser *p, Draft *d) {
    // The op cannot be made before its types are read, so another holds the region until then.
    Op *holder = op_create(p->module, &(OpSpec){.name = p->module->root->name, .region_count = 1});
    ARRAY_PUSH(p->scanner.scratch, d->regions, holder->regions);
    return holder->regions;
}

// ---- Locations ----

// The node's name is the first string that is neither a file (followed by a line) nor an op's type
// (ending with a colon). In such a compound, TensorFlow appends @function.
static void set_location(Scanner *s, Op *op, String text) {
    String expanded = scan_expand(s, text.data, text.data + text.size);
    if (string_is(expanded, "unknown")) {
        return;
    }
    op->location.text = expanded.data;
    ScanPlace place = scan_divert(s, text.data, expanded);
    for (const char *quote = NULL; (quote = memchr(s->at, '"', s->end - s->at));) {
        s->at = quote;
        String name = scan_string(s);
        bool is_whole = quote == expanded.data && s->at == s->end;
        if (is_whole || (name.size > 0 && name.data[name.size - 1] != ':' && scan_peek(s) != ':')) {
            const char *function = is_whole ? NULL : memchr(name.data + 1, '@', name.size - 1);
            size_t size = function ? (size_t)(function - name.data) : name.size;
            op->location.name = arena_copy(s->arena, name.data, size);
            op->location.text = is_whole ? NULL : expanded.data;
            break;
        }
    }
    scan_resume(s, place);
}

static Location place_of(Parser *p, const char *at) {
    for (const char *end = NULL; (end = memchr(p->line.counted, '\n', at - p->line.counted));) {
        p->line.number++;
        p->line.start = p->line.counted = end + 1;
    }
    p->line.counted = at;
    char buffer[64];
    Text numbers = {p->scanner.scratch, buffer, 0, sizeof buffer};
    print_char(&numbers, ':');
    text_integer(&numbers, p->line.number);
    print_char(&numbers, ':');
    text_integer(&numbers, at - p->line.start + 1);
    size_t size = strlen(p->scanner.source->name);
    char *name = NEW_ARRAY(p->scanner.arena, char, size + numbers.size + 1);
    memcpy(mempcpy(name, p->scanner.source->name, size), numbers.data, numbers.size);
    return (Location){name, ""};
}

// ---- Ops ----

static void parse_generic(Parser *p, Draft *d) {
    Scanner *s = &p->scanner;
    scan_expect(s, '(');
    parse_operands(p, d);
    scan_expect(s, ')');
    if (scan_take(s, '[')) {
        for (size_t i = 0; scan_list(s, i, ']'); i++) {
            parse_successor(p, d);
        }
    }
    if (scan_peek(s) == '<') {
        parse_attributes(p, d);
    }
    if (scan_take(s, '(')) {
        for (size_t i = 0; scan_list(s, i, ')'); i++) {
            parse_region(p, d, NULL);
        }
    }
    parse_attributes(p, d);
    scan_expect(s, ':');
    parse_signature(p, d);
}

static Op *create_op(Parser *p, Draft *d, OpName *name) {
    Scanner *s = &p->scanner;
    if (d->operand_types.count != d->operands.count) {
        scan_fail(s, d->start, "the op has %zu operands, but its type lists %zu", d->operands.count,
                  d->operand_types.count);
    }
    Value *few[8];
    size_t count = d->operands.count;
    Value **operands = count <= COUNT_OF(few) ? few : NEW_ARRAY(s->scratch, Value *, count);
    for (size_t i = 0; i < count; i++) {
        operands[i] = resolve(p, d->operands.at[i], d->operand_types.at[i]);
    }
    Op *op = op_create(p->module, &(OpSpec){.name = name,
                                            .location = d->location,
                                            .operands = {operands, count},
                                            .result_types = d->result_types.at,
                                            .result_count = (int)d->result_types.count,
                                            .attrs = finish_entries(s, d->start, &d->attrs),
                                            .region_count = (int)d->regions.count});
    op->mark = (void *)d->start;
    for (int i = 0; i < op->region_count; i++) {
        region_take(&op->regions[i], d->regions.at[i]);
    }
    if (d->successors.count > 0) {
        op->successor_count = (int)d->successors.count;
        op->successors = NEW_ARRAY(s->arena, Block *, d->successors.count);
    }
    for (int i = 0; i < op->successor_count; i++) {
        ARRAY_PUSH(s->scratch, p->scope->jumps, (Jump){&op->successors[i], d->successors.at[i]});
    }
    return op;
}

// An op from its name on, detached.
static Op *parse_op(Parser *p) {
    Scanner *s = &p->scanner;
    Draft *d = &p->drafts[p->nesting];
    d->operands.count = d->operand_types.count = d->result_types.count = 0;
    d->attrs.count = d->regions.count = d->successors.count = 0;
    d->start = scan_here(s);
    d->location = place_of(p, d->start);
    bool is_generic = scan_peek(s) == '"';
    String name = is_generic ? scan_string(s) : scan_word(s);
    if (name.size == 0 || memchr(name.data, 0, name.size)) {
        scan_fail(s, d->start, s->at == s->end ? "the text ends too early" : "expected an op");
    }
    d->form = form_find(name);
    if (is_generic) {
        parse_generic(p, d);
    } else if (d->form) {
        name = string_from(d->form->name);
        d->form->parse(p, d);
    } else if (name.size > 4 && memcmp(name.data, "tfl.", 4) == 0) {
        parse_short_form(p, d);
    } else {
        scan_fail(s, d->start, "'%.*s' has no custom form here: write it in the generic form",
                  STRING_ARGS(name));
    }
    Op *op = create_op(p, d, module_name(p->module, name));
    String location = parse_location_text(s);
    if (location.data && memchr(location.data, '#', location.size)) {
        ARRAY_PUSH(s->scratch, p->late_locations, (LateLocation){op, location});
    } else if (location.data) {
        set_location(s, op, location);
    }
    return op;
}

// Reads `%a, %b:2 =`. Without an op, only counts the results; with one, names them.
static int64_t parse_results(Parser *p, Op *op) {
    Scanner *s = &p->scanner;
    int64_t total = 0;
    do {
        String name = parse_name(s, '%', "result");
        int count = scan_take(s, ':') ? parse_count(s, 1) : 1;
        if (op) {
            define(p, name, &op->results[total], count);
        }
        total += count;
    } while (scan_take(s, ','));
    scan_expect(s, '=');
    return total;
}

static void parse_statement(Parser *p, Block *block) {
    Scanner *s = &p->scanner;
    const char *start = scan_here(s);
    int64_t named = scan_peek(s) == '%' ? parse_results(p, NULL) : 0;
    Op *op = parse_op(p);
    op_insert(op, block, NULL);
    if (named == 0) {
        return;
    }
    if (named != op->result_count) {
        scan_fail(s, start, "the op has %d results, but %lld are named", op->result_count,
                  (long long)named);
    }
    const char *after = s->at;
    s->at = start;
    parse_results(p, op);
    s->at = after;
}

// ---- Regions ----

static void add_argument(Parser *p, Block *block, Argument argument) {
    define(p, argument.name, block_add_argument(block, argument.type), 1);
}

static Block *parse_label(Parser *p, Region *region) {
    Scanner *s = &p->scanner;
    String label = scan_sigil_name(s);
    if (table_get(&p->scope->blocks, label)) {
        scan_fail(s, label.data, "%.*s is defined twice", STRING_ARGS(label));
    }
    Block *block = region_add_block(region);
    table_set(&p->scope->blocks, label, block);
    if (scan_take(s, '(')) {
        for (size_t i = 0; scan_list(s, i, ')'); i++) {
            add_argument(p, block, parse_argument(p));
            parse_unused_location(p);
        }
    }
    scan_expect(s, ':');
    return block;
}

static void close_scope(Parser *p) {
    Scope *scope = p->scope;
    for (size_t i = 0; i < scope->jumps.count; i++) {
        Jump jump = scope->jumps.at[i];
        *jump.target = table_get(&scope->blocks, jump.label);
        if (!*jump.target) {
            scan_fail(&p->scanner, jump.label.data, "%.*s is not defined", STRING_ARGS(jump.label));
        }
    }
    for (Definition *definition = scope->newest; definition; definition = definition->older) {
        definition->values = NULL;
    }
}

static void enter_region(Parser *p) {
    if (++p->nesting >= MAX_NESTING) {
        scan_fail(&p->scanner, p->scanner.at, "regions nest deeper than the limit of %d",
                  MAX_NESTING);
    }
}

Region *parse_region(Parser *p, Draft *d, const Arguments *arguments) {
    Scanner *s = &p->scanner;
    enter_region(p);
    scan_expect(s, '{');
    Region *region = draft_add_region(p, d);
    Scope *outer = p->scope;
    bool is_isolated = d->form && d->form->is_isolated;
    Table own_values = {.arena = s->scratch};
    Scope scope = {is_isolated ? &own_values : outer->values, .blocks = {.arena = s->scratch}};
    p->scope = &scope;
    Block *block = NULL;
    for (size_t i = 0; arguments && i < arguments->count; i++) {
        block = block ? block : region_add_block(region);
        add_argument(p, block, arguments->at[i]);
    }
    while (!scan_take(s, '}')) {
        if (scan_peek(s) == '^') {
            block = parse_label(p, region);
        } else {
            block = block ? block : region_add_block(region);
            parse_statement(p, block);
        }
    }
    close_scope(p);
    require_all_defined(p, &own_values);
    p->scope = outer;
    p->nesting--;
    return region;
}

Op *parse_wrapped_op(Parser *p, Draft *d) {
    enter_region(p);
    Op *op = parse_op(p);
    p->nesting--;
    op_insert(op, region_add_block(draft_add_region(p, d)), NULL);
    return op;
}

Op *ensure_terminator(Parser *p, Draft *d, Region *region, const char *name, Values operands) {
    if (region->first != region->last) {
        scan_fail(&p->scanner, d->start, "the op's region must have one block");
    }
    Block *block = region->first ? region->first : region_add_block(region);
    if (!op_is_named(block->last, name)) {
        Op *op = op_create(p->module, &(OpSpec){.name = module_name(p->module, string_from(name)),
                                                .operands = operands});
        op->mark = (void *)d->start;
        op_insert(op, block, NULL);
    }
    return block->last;
}

// ---- Modules ----

static void parse_alias(Scanner *s) {
    String name = scan_sigil_name(s);
    if (table_get(&s->aliases, name)) {
        scan_fail(s, name.data, "%.*s is defined twice", STRING_ARGS(name));
    }
    scan_expect(s, '=');
    const char *start = scan_here(s);
    if (name.data[0] == '!') {
        parse_type(s);
    } else if (!parse_location_text(s).data) {
        parse_attr(s);
    }
    String *text = NEW(s->scratch, String);
    *text = scan_expand(s, start, s->at);
    table_set(&s->aliases, name, text);
}

static void skip_metadata(Scanner *s) {
    const char *end = memmem(s->at, s->end - s->at, "#-}", 3);
    if (!end) {
        scan_fail(s, s->at, "expected '#-}'");
    }
    s->at = end + 3;
}

// A text that is one module stands for the root; otherwise the root is implied.
static void unwrap_module(Module *module) {
    Block *body = module_body(module);
    Op *only = body->first;
    if (!only || only->next || op_code(only) != OP_MODULE || only->region_count != 1 ||
        !only->regions->first || only->regions->first->next ||
        only->regions->first->arguments.count > 0 || only->result_count > 0) {
        return;
    }
    module->root->attrs = only->attrs;
    module->root->location = only->location;
    FOR_EACH_OP (op, op_body(only, 0)) {
        op_insert(op, body, NULL);
    }
    op_erase(only);
}

static Status parse_module(void *context) {
    Parser *p = context;
    Scanner *s = &p->scanner;
    Table values = {.arena = s->scratch};
    Scope scope = {&values, .blocks = {.arena = s->scratch}};
    p->scope = &scope;
    scan_take_text(s, "\xEF\xBB\xBF");
    for (char next = scan_peek(s); s->at < s->end; next = scan_peek(s)) {
        if (next == '#' || next == '!') {
            parse_alias(s);
        } else if (scan_take_text(s, "{-#")) {
            skip_metadata(s);
        } else {
            parse_statement(p, module_body(p->module));
        }
    }
    close_scope(p);
    require_all_defined(p, &values);
    for (size_t i = 0; i < p->late_locations.count; i++) {
        set_location(s, p->late_locations.at[i].op, p->late_locations.at[i].text);
    }
    p->module->root->mark = (void *)s->source->text.data;
    unwrap_module(p->module);

    const Op *culprit = NULL;
    Status fault = ir_find_fault(p->module, s->source->check, &culprit);
    if (!fault) {
        return OK;
    }
    Status placed =
        scan_fault(s->source, culprit->mark, RN_INVALID_MODEL, rn_status_message(fault));
    rn_status_free(fault);
    return placed;
}

Status ir_parse(const MlirText *source, Module *module) {
    if (source->text.size == 0) {
        return OK;
    }
    Arena *scratch = arena_create(module->arena);
    Parser *p = NEW(scratch, Parser);
    const char *text = source->text.data;
    p->module = module;
    p->line.start = p->line.counted = text;
    p->line.number = source->lines_before + 1;
    p->scanner = (Scanner){.source = source,
                           .at = text,
                           .end = text + source->text.size,
                           .arena = module->arena,
                           .scratch = scratch,
                           .aliases = {.arena = scratch},
                           .allowance = EXPANSION_FLOOR + EXPANSION_FACTOR * source->text.size,
                           .types = {.arena = scratch},
                           .names = {.arena = scratch},
                           .resources = {.arena = scratch}};
    Status status = status_protect(parse_module, p);
    arena_free(scratch);
    return status;
}
