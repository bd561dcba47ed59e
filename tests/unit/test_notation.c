// Reading and writing decimals, against the C library.
#include "support/check.h"
#include "support/seeded.h"

#include "base/decimal.h"
#include "base/notation.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { DRAWS = 60000 };

static uint32_t draw(Seeded *random) {
    return (uint32_t)seeded_int(random, 0, UINT32_MAX);
}

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static int significant_digits(const char *text) {
    int count = 0, zeros = 0;
    for (; *text && *text != 'e'; text++) {
        if (*text > '0') {
            count += 1 + (count ? zeros : 0);
        }
        zeros = *text > '0' ? 0 : zeros + (*text == '0');
    }
    return count;
}

static void check_written(Text *text, float value) {
    text->size = 0;
    text_float(text, value);
    float back = strtof(text_string(text), NULL);
    assert_memory_equal(&back, &value, sizeof value);
    int digits = significant_digits(text->data);
    char shorter[400];
    snprintf(shorter, sizeof shorter, "%.*g", digits - 1, value);
    assert_true(digits <= 1 || strtof(shorter, NULL) != value);
}

static void floats_are_short_and_read_back(void **unused) {
    (void)unused;
    Text text = {.arena = arena_create(NULL)};
    Seeded random = {1};
    for (int i = 0; i < DRAWS; i++) {
        float value = float_of(draw(&random));
        check_written(&text, isfinite(value) ? value : 0);
        check_written(&text, (float)(draw(&random) % 100000) / 100);
    }
    for (int power = -126; power < 128; power++) {
        check_written(&text, ldexpf(1, power));
    }
    text.size = 0;
    const float values[] = {-0.0F, 1, 1200, -0.25F, 1.5e-6F, 2e-9F, 3.25e20F, 1e-45F, -INFINITY};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        text_float(&text, values[i]);
        text_putc(&text, ' ');
    }
    text_integer(&text, INT64_MIN);
    assert_string_equal(text_string(&text), "-0.0 1.0 1200.0 -0.25 0.0000015 2e-09 3.25e+20 1e-45 "
                                            "-Infinity -9223372036854775808");
    arena_free(text.arena);
}

// Whether the quick way took the text as a float.
static bool check_read(const char *text) {
    Decimal number;
    const char *end = decimal_read(text, strchr(text, 0), '.', &number);
    if (!end) {
        return false;
    }
    char *wanted_end;
    double wide, wanted = strtod(text, &wanted_end);
    float narrow, wanted_narrow = (float)wanted;
    assert_ptr_equal(end, wanted_end);
    if (decimal_to_double(number, &wide)) {
        assert_memory_equal(&wide, &wanted, sizeof wide);
    }
    if (!decimal_to_float(number, &narrow)) {
        return false;
    }
    assert_memory_equal(&narrow, &wanted_narrow, sizeof narrow);
    return true;
}

static void decimals_read_as_strtod_has_them(void **unused) {
    (void)unused;
    Seeded random = {2};
    int quick = 0;
    for (int i = 0; i < DRAWS; i++) {
        char text[400];
        float value = float_of(draw(&random));
        snprintf(text, sizeof text, "%.*e", i % 19, value);
        quick += check_read(text);
        snprintf(text, sizeof text, "%.*f,1234567890123456", i % 28,
                 ldexp(draw(&random), -(i % 50)));
        check_read(text);
        snprintf(text, sizeof text, "%.*e", 14 + i % 5, ((double)value + nextafterf(value, 0)) / 2);
        check_read(text);
    }
    assert_true(quick > DRAWS * 9 / 10);
    assert_true(check_read("-0.00034498542081564665"));
    const char *const others[] = {"",   "-",   "1.",    ".5",
                                  "1e", "1e+", "1e100", "18446744073709551616"};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        assert_false(check_read(others[i]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(floats_are_short_and_read_back),
                                       cmocka_unit_test(decimals_read_as_strtod_has_them)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
