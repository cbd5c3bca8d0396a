#define DOCTEST_CONFIG_IMPLEMENT
#include "support/support.h"

/// Debian's OpenCV starts GDAL, which takes two locks of its own in both orders, on one thread.
extern "C" const char* __tsan_default_suppressions() {  // NOLINT(bugprone-reserved-identifier)
    return "deadlock:libgdal";
}

int main(int argc, char** argv) {
    constexpr int kSkipped = 77;  // SKIP_RETURN_CODE in CMakeLists.txt
    const int status = doctest::Context(argc, argv).run();
    return status == 0 && stoker::test::anything_skipped() ? kSkipped : status;
}
