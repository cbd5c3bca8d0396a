#define DOCTEST_CONFIG_IMPLEMENT
#include "support/support.h"

int main(int argc, char** argv) {
    constexpr int kSkipped = 77;  // SKIP_RETURN_CODE in CMakeLists.txt
    const int status = doctest::Context(argc, argv).run();
    return status == 0 && stoker::test::anything_skipped() ? kSkipped : status;
}
