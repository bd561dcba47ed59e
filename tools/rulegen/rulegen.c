// Turns a .rules file into C: pattern tables for passes/rewrite/match.c, and one function a rule.
// It runs on the build machine, and needs only libc. docs/rules.md describes the language.
//
//     rulegen NAME INPUT.rules OUTPUT.c     defines `const RuleSet NAME_rules`
#include <ctype.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ir/program.h"
#include "passes/rewrite/limits.h"

enum { MAX_NAME = 64, MAX_DEFINITIONS = 64, MAX_RULES = 512, MAX_SOURCE = 1 << 20 };
enum { MAX_PATTERNS = 4096, MAX_PATTERN_TEXT = 4 * MAX_NAME + 16 * MAX_PATTERN_PARTS };

typedef struct Name {
    char text[MAX_NAME];
} Name;

typedef struct Generator {
    const char *path, *source, *at;
    FILE *out;
    char patterns[MAX_PATTERNS][MAX_PATTERN_TEXT];
    int pattern_count;
    // The variables of the rule being read. Slot 0 is `root`.
    Name variables[MAX_RULE_VARIABLES];
    int variable_count;
    struct {
        Name name;
        const char *text;
    } definitions[MAX_DEFINITIONS];
    int definition_count;
    struct {
        Name name;
        int pattern;
        bool any_type;
    } rules[MAX_RULES];
    int rule_count;
} Generator;

static const struct {
    const char *code;
    int arity;
} scalar_ops[] = {
#define ROW(code, name, operands) {#code, operands},
    SCALAR_OPS(ROW)
#undef ROW
};

// ---- Reading ----

static int line_number(const Generator *g) {
    int line = 1;
    for (const char *c = g->source; c < g->at; c++) {
        line += *c == '\n';
    }
    return line;
}

PRINTF_LIKE(2, 3) static _Noreturn void reject(const Generator *g, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", g->path, line_number(g));
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

static char peek(Generator *g) {
    while (isspace((unsigned char)*g->at) || strncmp(g->at, "//", 2) == 0) {
        g->at += *g->at == '/' ? strcspn(g->at, "\n") : 1;
    }
    return *g->at;
}

static bool take(Generator *g, const char *text) {
    bool is_next = peek(g) && strncmp(g->at, text, strlen(text)) == 0;
    g->at += is_next ? strlen(text) : 0;
    return is_next;
}

static void expect(Generator *g, const char *text) {
    if (!take(g, text)) {
        reject(g, "expected '%s'", text);
    }
}

static Name read_name(Generator *g) {
    Name name = {0};
    peek(g);
    for (int i = 0; i < MAX_NAME - 1 && (isalnum((unsigned char)*g->at) || *g->at == '_'); i++) {
        name.text[i] = *g->at++;
    }
    if (!name.text[0]) {
        reject(g, "expected a name");
    }
    return name;
}

static bool is_number_next(Generator *g) {
    return isdigit((unsigned char)peek(g)) || peek(g) == '-';
}

static double read_number(Generator *g) {
    char *end = NULL;
    double number = strtod(g->at, &end);
    if (end == g->at) {
        reject(g, "expected a number");
    }
    g->at = end;
    return number;
}

// ConvTranspose becomes CONV_TRANSPOSE.
static Name read_op_code(Generator *g) {
    Name name = read_name(g);
    Name code = {0};
    for (int from = 0, to = 0; name.text[from] && to < MAX_NAME - 2; from++) {
        if (from > 0 && isupper((unsigned char)name.text[from])) {
            code.text[to++] = '_';
        }
        code.text[to++] = (char)toupper((unsigned char)name.text[from]);
    }
    return code;
}

// 0 for a core op.
static int scalar_operands(Name code) {
    for (size_t i = 0; i < COUNT_OF(scalar_ops); i++) {
        if (strcmp(scalar_ops[i].code, code.text) == 0) {
            return scalar_ops[i].arity;
        }
    }
    return 0;
}

// ---- Patterns. Each is written after its parts, and is known by its number. ----

static int variable_slot(Generator *g, Name name) {
    for (int slot = 0; slot < g->variable_count; slot++) {
        if (strcmp(g->variables[slot].text, name.text) == 0) {
            return slot;
        }
    }
    if (g->variable_count == MAX_RULE_VARIABLES || strcmp(name.text, "b") == 0) {
        reject(g, "too many variables, or one named b, which is the builder");
    }
    g->variables[g->variable_count] = name;
    return g->variable_count++;
}

typedef struct Parts {
    int at[MAX_PATTERN_PARTS];
    int count;
} Parts;

static void add_part(Generator *g, Parts *parts, int pattern) {
    if (parts->count == MAX_PATTERN_PARTS) {
        reject(g, "a pattern has more than %d parts", MAX_PATTERN_PARTS);
    }
    parts->at[parts->count++] = pattern;
}

// Equal patterns are written once.
PRINTF_LIKE(3, 4) static int write_pattern(Generator *g, Parts parts, const char *fields, ...) {
    if (g->pattern_count == MAX_PATTERNS) {
        reject(g, "too many patterns");
    }
    char *text = g->patterns[g->pattern_count];
    va_list arguments;
    va_start(arguments, fields);
    int length = vsnprintf(text, MAX_PATTERN_TEXT, fields, arguments);
    va_end(arguments);
    for (int i = 0; i < parts.count; i++) {
        length += snprintf(text + length, (size_t)(MAX_PATTERN_TEXT - length), "%s&p%d%s",
                           i == 0 ? ", .parts = (const Pattern *const[]){" : ", ", parts.at[i],
                           i == parts.count - 1 ? "}" : "");
    }
    for (int i = 0; i < g->pattern_count; i++) {
        if (strcmp(g->patterns[i], text) == 0) {
            return i;
        }
    }
    // One that was read only as a definition stays unused.
    fprintf(g->out, "__attribute__((unused)) static const Pattern p%d = {%s, .part_count = %d};\n",
            g->pattern_count, text, parts.count);
    return g->pattern_count++;
}

static int read_pattern(Generator *g);

// Head|Head operand... )
static int read_op_pattern(Generator *g) {
    Name codes[MAX_PATTERN_PARTS];
    int count = 0;
    do {
        codes[count++] = read_op_code(g);
    } while (count < MAX_PATTERN_PARTS && take(g, "|"));
    Parts operands = {0};
    bool is_open = false;
    while (!is_open && peek(g) != ')') {
        is_open = take(g, "...");
        if (!is_open) {
            add_part(g, &operands, read_pattern(g));
        }
    }
    expect(g, ")");
    Parts choices = {0};
    for (int i = 0; i < count; i++) {
        int arity = scalar_operands(codes[i]);
        if (arity > 0 && !is_open && arity != operands.count) {
            reject(g, "%s takes %d operands", codes[i].text, arity);
        }
        add_part(g, &choices,
                 write_pattern(g, operands, "PATTERN_OP, .code = OP_%s%s, .is_open = %d",
                               arity > 0 ? "MAP, .scalar = SCALAR_" : "", codes[i].text, is_open));
    }
    return count == 1 ? choices.at[0] : write_pattern(g, choices, "PATTERN_CHOICE");
}

// A definition is read again at each use, so its variables are those of the rule.
static int read_definition_use(Generator *g) {
    Name name = read_name(g);
    for (int i = 0; i < g->definition_count; i++) {
        if (strcmp(g->definitions[i].name.text, name.text) == 0) {
            const char *resume = g->at;
            g->at = g->definitions[i].text;
            int pattern = read_pattern(g);
            g->at = resume;
            return pattern;
        }
    }
    reject(g, "$%s is not defined", name.text);
}

static int read_named_pattern(Generator *g) {
    Parts parts = {0};
    Name name = read_name(g);
    if (strcmp(name.text, "_") == 0) {
        return write_pattern(g, parts, "PATTERN_ANY");
    }
    if (strcmp(name.text, "const") == 0) {
        return write_pattern(g, parts, "PATTERN_OP, .code = OP_CONST");
    }
    int slot = variable_slot(g, name);
    if (take(g, ":")) {
        add_part(g, &parts, read_pattern(g));
    }
    return write_pattern(g, parts, "PATTERN_VARIABLE, .slot = %d", slot);
}

static int read_pattern(Generator *g) {
    Parts parts = {0};
    if (take(g, "(")) {
        return read_op_pattern(g);
    }
    if (take(g, "[")) {
        do {
            add_part(g, &parts, read_pattern(g));
        } while (take(g, "|"));
        expect(g, "]");
        return write_pattern(g, parts, "PATTERN_CHOICE");
    }
    if (take(g, "$")) {
        return read_definition_use(g);
    }
    bool is_rounded = take(g, "~");
    if (is_rounded || is_number_next(g)) {
        return write_pattern(g, parts, "PATTERN_NUMBER, .number = %a, .is_rounded = %d",
                             read_number(g), is_rounded);
    }
    return read_named_pattern(g);
}

// ---- Results ----

// Copies the arguments of a C call, with their brackets.
static void copy_arguments(Generator *g) {
    int depth = 0;
    do {
        if (!*g->at) {
            reject(g, "expected ')'");
        }
        depth += (*g->at == '(') - (*g->at == ')');
        fputc(*g->at++, g->out);
    } while (depth > 0);
}

static void write_result(Generator *g);

static int write_operands(Generator *g) {
    int count = 0;
    for (; !take(g, ")"); count++) {
        fputs(count > 0 ? ", " : "", g->out);
        write_result(g);
    }
    return count;
}

static void write_result(Generator *g) {
    if (is_number_next(g)) {
        fprintf(g->out, "build_scalar_like(b, root, %a)", read_number(g));
    } else if (take(g, "({")) {
        fprintf(g->out, "rule_rebuild(b, %s, VALUES(", read_name(g).text);
        expect(g, "}");
        write_operands(g);
        fputs("))", g->out);
    } else if (take(g, "(")) {
        Name code = read_op_code(g);
        int arity = scalar_operands(code);
        if (arity == 3) {
            fputs("build_select(b, ", g->out);
        } else {
            fprintf(g->out, "build_%s(b, SCALAR_%s, ", arity == 1 ? "unary" : "binary", code.text);
        }
        if (write_operands(g) != arity) {
            reject(g, "%s is not a scalar op with this many operands", code.text);
        }
        fputc(')', g->out);
    } else {
        fputs(read_name(g).text, g->out);
        if (*g->at == '(') {
            copy_arguments(g);
        }
    }
}

// ---- Rules ----

static void write_function(Generator *g, Name name) {
    fprintf(g->out, "static Value *rule_%s(Builder *b, Value *const *bound) {\n    (void)b;\n",
            name.text);
    for (int slot = 0; slot < g->variable_count; slot++) {
        const char *variable = g->variables[slot].text;
        fprintf(g->out, "    Value *%s = bound[%d];\n    (void)%s;\n", variable, slot, variable);
    }
    const char *arrow = strstr(g->at, "=>");
    if (arrow && take(g, "&&")) {
        fprintf(g->out, "#line %d \"%s\"\n    if (!(%.*s)) {\n        return NULL;\n    }\n",
                line_number(g), g->path, (int)(arrow - g->at), g->at);
        g->at = arrow;
    }
    expect(g, "=>");
    fprintf(g->out, "#line %d \"%s\"\n    return ", line_number(g), g->path);
    write_result(g);
    fputs(";\n}\n", g->out);
}

static void read_definition(Generator *g) {
    if (g->definition_count == MAX_DEFINITIONS) {
        reject(g, "too many definitions");
    }
    g->definitions[g->definition_count].name = read_name(g);
    expect(g, "=");
    g->definitions[g->definition_count].text = g->at;
    // Read here only to check it and to find its end.
    read_pattern(g);
    g->definition_count++;
}

static void read_rule(Generator *g) {
    if (g->rule_count == MAX_RULES) {
        reject(g, "too many rules");
    }
    g->rules[g->rule_count].any_type = take(g, "any ");
    Name name = read_name(g);
    expect(g, ":");
    g->rules[g->rule_count].name = name;
    g->rules[g->rule_count++].pattern = read_pattern(g);
    write_function(g, name);
}

static void generate(Generator *g, const char *set) {
    fprintf(g->out, "// Generated from %s.\n#include \"passes/rewrite/rule.h\"\n", g->path);
    while (peek(g)) {
        g->variables[0] = (Name){"root"};
        g->variable_count = 1;
        if (peek(g) == '#') {
            int length = (int)strcspn(g->at, "\n");
            fprintf(g->out, "%.*s\n", length, g->at);
            g->at += length;
        } else if (take(g, "$")) {
            read_definition(g);
        } else {
            read_rule(g);
        }
    }
    fputs("static const Rule rules[] = {\n", g->out);
    for (int i = 0; i < g->rule_count; i++) {
        const char *name = g->rules[i].name.text;
        fprintf(g->out, "    {\"%s\", &p%d, %d, rule_%s},\n", name, g->rules[i].pattern,
                g->rules[i].any_type, name);
    }
    fprintf(g->out, "};\nconst RuleSet %s_rules = {\"%s\", rules, COUNT_OF(rules)};\n", set, set);
}

int main(int count, char **arguments) {
    static Generator g;
    static char source[MAX_SOURCE];
    if (count != 4) {
        fputs("usage: rulegen NAME INPUT.rules OUTPUT.c\n", stderr);
        return 2;
    }
    FILE *in = fopen(arguments[2], "r");
    if (!in || fread(source, 1, sizeof source - 1, in) == 0 || !feof(in) || fclose(in) != 0) {
        fprintf(stderr, "%s: cannot be read, or is empty or too long\n", arguments[2]);
        return 1;
    }
    g.path = arguments[2];
    g.source = g.at = source;
    g.out = fopen(arguments[3], "w");
    if (g.out) {
        generate(&g, arguments[1]);
    }
    if (!g.out || fclose(g.out) != 0) {
        perror(arguments[3]);
        return 1;
    }
    return 0;
}
