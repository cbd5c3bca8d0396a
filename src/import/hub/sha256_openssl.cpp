#include <openssl/evp.h>

#include <array>

#include "import/hub/sha256.h"
#include "stoker/base/error.h"

namespace stoker::hub {

std::string sha256_of(std::string_view bytes) {
    std::array<unsigned char, 32> digest{};
    if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1)
        fail("OpenSSL could not compute a SHA-256");
    std::string text;
    for (const unsigned byte : digest) text += fmt::format("{:02x}", byte);
    return text;
}

}  // namespace stoker::hub
