// Parsing and typing CEL, by precedence climbing.
#include "serve/cel.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

enum { MAX_SOURCE = 4096, MAX_DEPTH = 32 };

typedef struct Parser {
    Arena *arena;
    const char *source, *at;
    int depth, variable_count;
    struct {
        String name;
        CelType type;
    } variables[CEL_MAX_VARIABLES];
} Parser;

static const char *const type_names[] = {"bool",         "int",    "string", "list(int)",
                                         "list(string)", "tensor", "map"};

#define parse_check(p, condition, format, ...)                                                     \
    call_check(condition, "column %td: " format,                                                   \
               (p)->at - (p)->source + 1 __VA_OPT__(, ) __VA_ARGS__)

static bool is_word_letter(char letter) {
    return isalnum((uint8_t)letter) || letter == '_';
}

static char peek(Parser *p) {
    p->at += strspn(p->at, " \t\r\n");
    return *p->at;
}

static bool accept(Parser *p, const char *token) {
    size_t size = strlen(token);
    bool found = peek(p) && !strncmp(p->at, token, size) &&
                 !(is_word_letter(*token) && is_word_letter(p->at[size]));
    p->at += found ? size : 0;
    return found;
}

static void expect(Parser *p, const char *token) {
    parse_check(p, accept(p, token), "expected %s", token);
}

static String read_name(Parser *p) {
    parse_check(p, is_word_letter(peek(p)), "expected a name or a value");
    String name = {p->at};
    for (; is_word_letter(*p->at); p->at++) {
        name.size++;
    }
    return name;
}

static Cel *node(Parser *p, CelOp op, CelType type, const Cel *a, const Cel *b) {
    Cel *made = NEW(p->arena, Cel);
    *made = (Cel){op, type, a, b};
    return made;
}

static Cel *literal(Parser *p, CelType type, CelValue value) {
    Cel *made = node(p, CEL_LITERAL, type, NULL, NULL);
    made->value = value;
    return made;
}

static const Cel *typed(Parser *p, const Cel *x, CelType type) {
    parse_check(p, x->type == type, "expected %s, not %s", type_names[type], type_names[x->type]);
    return x;
}

static CelType item_type(Parser *p, const Cel *x) {
    parse_check(p, x->type == CEL_INTS || x->type == CEL_STRINGS || x->type == CEL_INPUTS,
                "expected a list or a map, not %s", type_names[x->type]);
    return x->type == CEL_INTS ? CEL_INT : CEL_STRING;
}

static const Cel *size_of(Parser *p, const Cel *x) {
    if (x->type != CEL_STRING) {
        item_type(p, x);
    }
    return node(p, CEL_SIZE, CEL_INT, x, NULL);
}

static const Cel *expression(Parser *p);

static const Cel *string_literal(Parser *p) {
    static const char escapes[] = "\\\"'nt", meanings[] = "\\\"'\n\t";
    Text text = {p->arena};
    for (char quote = *p->at++; *p->at != quote; p->at++) {
        const char *escape = *p->at == '\\' && p->at[1] ? strchr(escapes, p->at[1]) : NULL;
        parse_check(p, *p->at && (escape || *p->at != '\\'),
                    "the string does not end, or has an unknown escape");
        text_putc(&text, escape ? meanings[escape - escapes] : *p->at);
        p->at += escape != NULL;
    }
    p->at++;
    return literal(p, CEL_STRING, (CelValue){.string = {text_string(&text), text.size}});
}

static const Cel *list_literal(Parser *p) {
    const Cel *first = expression(p);
    parse_check(p, first->type == CEL_INT || first->type == CEL_STRING,
                "a list holds ints or strings");
    Cel *list = node(p, CEL_LIST, first->type == CEL_INT ? CEL_INTS : CEL_STRINGS, first, NULL);
    for (Cel *last = list; accept(p, ",") && peek(p) != ']';) {
        Cel *next = node(p, CEL_LIST, list->type, typed(p, expression(p), first->type), NULL);
        last->b = next;
        last = next;
    }
    expect(p, "]");
    return list;
}

static const Cel *function(Parser *p, String name) {
    const Cel *x = expression(p);
    expect(p, ")");
    if (string_is(name, "size")) {
        return size_of(p, x);
    }
    if (string_is(name, "string")) {
        parse_check(p, x->type <= CEL_STRING, "string() takes a bool, an int or a string");
        return node(p, CEL_TO_STRING, CEL_STRING, x, NULL);
    }
    parse_check(p, string_is(name, "has") && x->op == CEL_INDEX && x->type == CEL_TENSOR,
                "the functions are size(), string() and has(inputs.NAME)");
    return node(p, CEL_IN, CEL_BOOL, x->b, x->a);
}

static const Cel *primary(Parser *p) {
    if (peek(p) == '"' || peek(p) == '\'') {
        return string_literal(p);
    }
    if (isdigit((uint8_t)peek(p))) {
        char *end;
        errno = 0;
        int64_t number = strtoll(p->at, &end, 10);
        parse_check(p, !errno && *end != '.' && !is_word_letter(*end),
                    "numbers must be decimal int64");
        p->at = end;
        return literal(p, CEL_INT, (CelValue){number});
    }
    if (accept(p, "[")) {
        return list_literal(p);
    }
    if (accept(p, "(")) {
        const Cel *inner = expression(p);
        expect(p, ")");
        return inner;
    }
    String name = read_name(p);
    if (accept(p, "(")) {
        return function(p, name);
    }
    for (int i = p->variable_count - 1; i >= 0; i--) {
        if (string_equal(name, p->variables[i].name)) {
            Cel *variable = node(p, CEL_VARIABLE, p->variables[i].type, NULL, NULL);
            variable->value.number = i;
            return variable;
        }
    }
    if (string_is(name, "true") || string_is(name, "false")) {
        return literal(p, CEL_BOOL, (CelValue){string_is(name, "true")});
    }
    if (string_is(name, "signature")) {
        return node(p, CEL_SIGNATURE, CEL_STRING, NULL, NULL);
    }
    parse_check(p, string_is(name, "inputs"),
                "\"%.*s\" is unknown: the variables are inputs and signature", STRING_ARGS(name));
    return node(p, CEL_ALL_INPUTS, CEL_INPUTS, NULL, NULL);
}

static const Cel *method(Parser *p, const Cel *x, String name) {
    if (string_is(name, "size")) {
        expect(p, ")");
        return size_of(p, x);
    }
    parse_check(p, string_is(name, "all") || string_is(name, "exists"),
                "the methods are size(), all() and exists()");
    parse_check(p, p->variable_count < CEL_MAX_VARIABLES, "all() and exists() nest at most %d deep",
                CEL_MAX_VARIABLES);
    int slot = p->variable_count++;
    p->variables[slot].type = item_type(p, x);
    p->variables[slot].name = read_name(p);
    expect(p, ",");
    Cel *loop = node(p, string_is(name, "all") ? CEL_ALL : CEL_EXISTS, CEL_BOOL, x,
                     typed(p, expression(p), CEL_BOOL));
    expect(p, ")");
    loop->value.number = --p->variable_count;
    return loop;
}

static const Cel *field(Parser *p, const Cel *x, String name) {
    if (x->type == CEL_INPUTS) {
        return node(p, CEL_INDEX, CEL_TENSOR, x,
                    literal(p, CEL_STRING, (CelValue){.string = name}));
    }
    typed(p, x, CEL_TENSOR);
    if (string_is(name, "dtype")) {
        return node(p, CEL_DTYPE, CEL_STRING, x, NULL);
    }
    if (string_is(name, "elements")) {
        return node(p, CEL_ELEMENTS, CEL_INT, x, NULL);
    }
    parse_check(p, string_is(name, "shape") || string_is(name, "rank"),
                "a tensor has shape, rank, elements and dtype");
    const Cel *shape = node(p, CEL_SHAPE, CEL_INTS, x, NULL);
    return string_is(name, "rank") ? size_of(p, shape) : shape;
}

static const Cel *member(Parser *p) {
    for (const Cel *x = primary(p);;) {
        if (accept(p, "[")) {
            bool is_map = x->type == CEL_INPUTS;
            CelType type = is_map ? CEL_TENSOR : item_type(p, x);
            x = node(p, CEL_INDEX, type, x, typed(p, expression(p), is_map ? CEL_STRING : CEL_INT));
            expect(p, "]");
        } else if (accept(p, ".")) {
            String name = read_name(p);
            x = accept(p, "(") ? method(p, x, name) : field(p, x, name);
        } else {
            return x;
        }
    }
}

static const Cel *unary(Parser *p) {
    if (accept(p, "!")) {
        return node(p, CEL_NOT, CEL_BOOL, typed(p, unary(p), CEL_BOOL), NULL);
    }
    return accept(p, "-") ? node(p, CEL_SUB, CEL_INT, literal(p, CEL_INT, (CelValue){0}),
                                 typed(p, unary(p), CEL_INT))
                          : member(p);
}

static const Cel *combine(Parser *p, CelOp op, const Cel *a, const Cel *b) {
    if (op == CEL_IN) {
        return node(p, op, CEL_BOOL, typed(p, a, item_type(p, b)), b);
    }
    if (op == CEL_EQUAL || op == CEL_UNEQUAL) {
        parse_check(p, a->type < CEL_TENSOR, "a %s cannot be compared", type_names[a->type]);
    } else {
        typed(p, a,
              op <= CEL_AND                            ? CEL_BOOL
              : op == CEL_ADD && a->type == CEL_STRING ? CEL_STRING
                                                       : CEL_INT);
    }
    return node(p, op, op >= CEL_ADD ? a->type : CEL_BOOL, a, typed(p, b, a->type));
}

static const Cel *binary(Parser *p, int level) {
    // In the order of CelOp.
    static const struct {
        const char *token;
        int level;
    } operators[] = {{"||", 0}, {"&&", 1}, {"==", 2}, {"!=", 2}, {"<=", 2}, {">=", 2}, {"<", 2},
                     {">", 2},  {"in", 2}, {"+", 3},  {"-", 3},  {"*", 4},  {"/", 4},  {"%", 4}};
    const Cel *x = unary(p);
    for (size_t i = 0; i < COUNT_OF(operators);) {
        if (operators[i].level >= level && accept(p, operators[i].token)) {
            x = combine(p, (CelOp)(CEL_OR + i), x, binary(p, operators[i].level + 1));
            i = 0;
        } else {
            i++;
        }
    }
    return x;
}

static const Cel *expression(Parser *p) {
    p->depth++;
    parse_check(p, p->depth <= MAX_DEPTH, "expressions nest at most %d deep", MAX_DEPTH);
    const Cel *x = binary(p, 0);
    if (accept(p, "?")) {
        Cel *choice = node(p, CEL_CHOICE, CEL_BOOL, typed(p, x, CEL_BOOL), binary(p, 0));
        expect(p, ":");
        choice->type = choice->b->type;
        choice->c = typed(p, expression(p), choice->type);
        x = choice;
    }
    p->depth--;
    return x;
}

const Cel *cel_parse(Arena *arena, const char *source, CelType wanted) {
    Parser p = {arena, source, source};
    call_check(strlen(source) <= MAX_SOURCE, "it is longer than %d bytes", MAX_SOURCE);
    const Cel *x = expression(&p);
    parse_check(&p, !peek(&p), "expected an operator or the end");
    return typed(&p, x, wanted);
}
