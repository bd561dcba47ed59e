// Assertions on statuses.
#include "support/check.h"

void assert_ok(Status status) {
    if (status) {
        fail_msg("%s", rn_status_message(status));
    }
}
