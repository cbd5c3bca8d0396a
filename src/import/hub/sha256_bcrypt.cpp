#include <windows.h>
// It needs the types of windows.h.
#include <bcrypt.h>

#include <array>

#include "import/hub/sha256.h"
#include "stoker/base/error.h"

namespace stoker::hub {

std::string sha256_of(std::string_view bytes) {
    std::array<UCHAR, 32> digest{};
    auto* input = reinterpret_cast<UCHAR*>(const_cast<char*>(bytes.data()));
    BCRYPT_ALG_HANDLE algorithm = nullptr;
    NTSTATUS status = BCryptOpenAlgorithmProvider(&algorithm, BCRYPT_SHA256_ALGORITHM, nullptr, 0);
    if (status >= 0) {
        status = BCryptHash(algorithm, nullptr, 0, input, static_cast<ULONG>(bytes.size()), digest.data(),
                            static_cast<ULONG>(digest.size()));
        BCryptCloseAlgorithmProvider(algorithm, 0);
    }
    if (status < 0) fail("Windows could not compute a SHA-256");
    std::string text;
    for (const unsigned byte : digest) text += fmt::format("{:02x}", byte);
    return text;
}

}  // namespace stoker::hub
