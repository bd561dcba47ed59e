// Printing ops and regions.
#include "ir/text/forms.h"

enum { DRAINED_BYTES = 1 << 17 };

// A value's mark holds its number. The results of one op share theirs, and arguments
// are counted apart, as in MLIR.
typedef struct Numbering {
    intptr_t values, arguments;
    bool skips_wrapped;
} Numbering;

static const Form *form_of(const Op *op) {
    return form_find(string_from(op->name->text));
}

static void number_op(const Op *op, Numbering *numbering) {
    for (int i = 0; i < op->result_count; i++) {
        op->results[i].mark = (void *)numbering->values;
    }
    numbering->values += op->result_count > 0;
    if (op->region_count == 0) {
        return;
    }
    const Form *form = form_of(op);
    Numbering own = {.skips_wrapped = numbering->skips_wrapped};
    numbering = form && form->is_isolated ? &own : numbering;
    for (int r = 0; r < op->region_count; r++) {
        for (const Block *block = op->regions[r].first; block; block = block->next) {
            for (size_t i = 0; i < block->arguments.count; i++) {
                block->arguments.at[i]->mark = (void *)numbering->arguments++;
            }
            // Nothing but its terminator sees the results of an op that is printed as wrapped.
            bool wraps = form && form->wraps && form->fits(op) && form->wraps(op);
            Numbering hidden = *numbering;
            for (const Op *inner = block->first; inner; inner = inner->next) {
                number_op(inner, wraps && numbering->skips_wrapped ? &hidden : numbering);
            }
        }
    }
}

void print_value(Printer *p, const Value *value) {
    if (!value) {
        text_puts(p->out, "<<missing>>");
        return;
    }
    text_append(p->out, "%arg", value->op ? 1 : 4);
    text_integer(p->out, (intptr_t)value->mark);
    if (value->op && value->op->result_count > 1) {
        print_char(p->out, '#');
        text_integer(p->out, value->index);
    }
}

void print_operands(Printer *p, const Op *op, int first) {
    for (int i = first; i < op->operand_count; i++) {
        print_comma(p->out, i - first);
        print_value(p, op->operands[i].value);
    }
}

void print_operand_types(Printer *p, const Op *op) {
    for (int i = 0; i < op->operand_count; i++) {
        const Value *value = op->operands[i].value;
        print_comma(p->out, i);
        ir_print_type(p->out, value ? value->type : NULL);
    }
}

void print_signature(Printer *p, const Op *op) {
    text_append(p->out, " : (", 4);
    print_operand_types(p, op);
    text_append(p->out, ") -> ", 5);
    if (op->result_count == 1 && op->results[0].type) {
        print_result_types(p->out, &op->results[0].type, 1);
        return;
    }
    print_char(p->out, '(');
    for (int i = 0; i < op->result_count; i++) {
        print_comma(p->out, i);
        ir_print_type(p->out, op->results[i].type);
    }
    print_char(p->out, ')');
}

static void print_block_name(Printer *p, const Block *block) {
    text_puts(p->out, "^bb");
    text_integer(p->out, (intptr_t)table_get(&p->blocks, KEY_OF(block)));
}

void print_generic(Printer *p, const Op *op) {
    print_quoted(p->out, string_from(op->name->text));
    print_char(p->out, '(');
    print_operands(p, op, 0);
    print_char(p->out, ')');
    for (int i = 0; i < op->successor_count; i++) {
        text_puts(p->out, i == 0 ? "[" : ", ");
        print_block_name(p, op->successors[i]);
        text_puts(p->out, i + 1 == op->successor_count ? "]" : "");
    }
    for (int i = 0; i < op->region_count; i++) {
        text_puts(p->out, i == 0 ? " (" : ", ");
        print_region(p, &op->regions[i], false);
        text_puts(p->out, i + 1 == op->region_count ? ")" : "");
    }
    print_entries(p->out, " ", op->attrs, NULL, p->options);
    print_signature(p, op);
}

static void print_location(Printer *p, Location location) {
    if (p->options->no_locations || !(location.text ? location.text[0] : location.name != NULL)) {
        return;
    }
    text_append(p->out, " loc(", 5);
    if (location.text) {
        text_puts(p->out, location.text);
    } else {
        print_quoted(p->out, string_from(location.name));
    }
    print_char(p->out, ')');
}

static void print_indent(Printer *p) {
    static const char spaces[] = "                                ";
    size_t width = 2 * (size_t)p->indent;
    text_append(p->out, spaces, width < sizeof spaces ? width : sizeof spaces - 1);
}

static void print_statement(Printer *p, const Op *op) {
    print_indent(p);
    if (op->result_count > 0) {
        print_char(p->out, '%');
        text_integer(p->out, (intptr_t)op->results[0].mark);
        if (op->result_count > 1) {
            print_char(p->out, ':');
            text_integer(p->out, op->result_count);
        }
        text_append(p->out, " = ", 3);
    }
    const Form *form = p->options->generic ? NULL : form_of(op);
    Location location = op->location;
    if (form && form->fits && form->fits(op)) {
        // Directly in a function, MLIR leaves out the name of its dialect.
        bool in_function = op->block && op_code(op->block->region->op) == OP_FUNC;
        OpCode code = op_code(op);
        bool is_short =
            code == OP_MODULE || (in_function && (code == OP_RETURN || code == OP_CALL));
        text_puts(p->out, is_short ? strchr(form->name, '.') + 1 : form->name);
        form->print(p, op);
        location = form->wraps && form->wraps(op) ? op_body(op, 0)->first->location : location;
    } else {
        print_generic(p, op);
    }
    print_location(p, location);
    print_char(p->out, '\n');
    if (p->options->drain && p->out->size >= DRAINED_BYTES) {
        status_unwind_if(
            p->options->drain(p->options->context, (String){p->out->data, p->out->size}));
        p->out->size = 0;
    }
}

static void print_label(Printer *p, const Block *block) {
    print_indent(p);
    print_block_name(p, block);
    for (size_t i = 0; i < block->arguments.count; i++) {
        text_puts(p->out, i == 0 ? "(" : ", ");
        print_value(p, block->arguments.at[i]);
        text_puts(p->out, ": ");
        ir_print_type(p->out, block->arguments.at[i]->type);
    }
    text_puts(p->out, block->arguments.count > 0 ? "):\n" : ":\n");
}

void print_region(Printer *p, const Region *region, bool hide_arguments) {
    text_append(p->out, "{\n", 2);
    intptr_t number = 1;
    for (const Block *block = region->first ? region->first->next : NULL; block;
         block = block->next) {
        table_set(&p->blocks, KEY_OF(block), (void *)number++);
    }
    for (const Block *block = region->first; block; block = block->next) {
        if (block != region->first ||
            (!hide_arguments && (block->arguments.count > 0 || !block->first))) {
            print_label(p, block);
        }
        p->indent++;
        for (const Op *op = block->first; op; op = op->next) {
            print_statement(p, op);
        }
        p->indent--;
    }
    print_indent(p);
    print_char(p->out, '}');
}

void ir_print(Text *out, const Op *op, const PrintOptions *options) {
    static const PrintOptions defaults = {0};
    Printer printer = {out, options ? options : &defaults, .blocks = {.arena = out->arena}};
    const Op *scope = op;
    while (op_code(scope) != OP_FUNC && op_parent(scope)) {
        scope = op_parent(scope);
    }
    number_op(scope, &(Numbering){.skips_wrapped = !printer.options->generic});
    print_statement(&printer, op);
}
