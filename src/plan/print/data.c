// Printing weights as string literals, which compilers read far faster than numbers.
#include "plan/print/print.h"

#include "base/pages.h"

enum { BYTES_IN_LINE = 2048, FLUSH_BYTES = 1 << 20 };

typedef struct Literal {
    Text text;
    OutputFile *file;
    size_t count;
} Literal;

static Status flush(Literal *literal) {
    Status status = output_write(literal->file, literal->text.data, literal->text.size);
    literal->text.size = 0;
    return status;
}

static char *quote_byte(char *to, unsigned char byte) {
    if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\' && byte != '?') {
        *to++ = (char)byte;
        return to;
    }
    *to++ = '\\';
    for (int shift = 6; shift >= 0; shift -= 3) {
        *to++ = (char)('0' + (byte >> shift & 7));
    }
    return to;
}

// `flip` is XORed into each index, which reverses the bytes of each element. NULL is zeros.
static Status add_bytes(Literal *literal, const unsigned char *bytes, size_t count, size_t flip) {
    char line[4 * BYTES_IN_LINE + 3];
    for (size_t at = 0; at < count;) {
        char *to = line;
        *to++ = '"';
        for (size_t end = at + BYTES_IN_LINE; at < end && at < count; at++) {
            to = quote_byte(to, bytes ? bytes[at ^ flip] : 0);
        }
        *to++ = '"';
        *to++ = '\n';
        text_append(&literal->text, line, (size_t)(to - line));
        TRY(literal->text.size > FLUSH_BYTES ? flush(literal) : OK);
    }
    literal->count += count;
    return OK;
}

static Status add_all(Literal *literal, const Listing *listing, bool big_endian) {
    bool is_host_order = big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);
    literal->count = 0;
    for (size_t i = 0; i < listing->data.count; i++) {
        const Datum *datum = &listing->data.at[i];
        TRY(add_bytes(literal, NULL, datum->offset - literal->count, 0));
        TRY(add_bytes(literal, datum->data, datum->bytes,
                      is_host_order || datum->element_size == 0 ? 0 : datum->element_size - 1));
    }
    text_puts(&literal->text, "\"\"\n");
    return OK;
}

Status print_data(const Printout *printout, OutputFile *file) {
    const Listing *listing = printout->listing;
    Literal literal = {{.arena = printout->arena}, file};
    // Kernels may read a cache line past packed weights.
    text_printf(&literal.text,
                "static const _Alignas(%d) unsigned char %s_data[%zu] =\n"
                "#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__\n",
                CACHE_LINE, printout->name, listing->data_bytes + CACHE_LINE);
    TRY(add_all(&literal, listing, false));
    text_puts(&literal.text, "#else\n");
    if (printout->isa == ISA_PORTABLE) {
        TRY(add_all(&literal, listing, true));
    } else {
        text_puts(&literal.text,
                  "#error \"These weights are little-endian. Compile with --target portable.\"\n");
    }
    text_puts(&literal.text, "#endif\n;\n");
    return flush(&literal);
}
