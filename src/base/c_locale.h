// Numbers in text have a point, though the program around us may have chosen a decimal comma.
#pragma once

#include <locale.h>

// Puts this thread in the C locale, and returns what to leave it with.
static inline locale_t c_locale_enter(void) {
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static inline void c_locale_leave(locale_t previous) {
    locale_t ours = uselocale(previous);
    if (ours != previous) {
        freelocale(ours);
    }
}
