#include "fuzz/targets.h"
#include "stoker/base/random.h"
#include "support/support.h"

namespace stoker::test {
namespace {

std::string mutate(std::string bytes, Random& random) {
    using namespace std::string_view_literals;
    constexpr std::string_view kPieces[] = {
        "0",  "-1", "1e30", "2147483647",       "nan",       ",", ";", "\"", "[", "{", "<", "\n",
        "\r", "=",  "#",    "\xff\xff\xff\xff", "\0\0\0\0"sv};
    for (int edits = random.between(1, 3); edits > 0 && !bytes.empty(); --edits) {
        const size_t at = random.below(bytes.size());
        const std::string_view piece = kPieces[random.below(std::size(kPieces))];
        switch (random.below(5)) {
            case 0: bytes[at] = static_cast<char>(random.bits()); break;
            case 1: bytes.erase(at, random.below(20)); break;
            case 2: bytes.insert(at, bytes.substr(random.below(bytes.size()), random.below(40))); break;
            case 3: bytes.insert(at, piece); break;
            default: piece.copy(&bytes[at], bytes.size() - at); break;
        }
    }
    return bytes;
}

}  // namespace

TEST_CASE("damaged input is refused, or read into something sound") {
    for (const auto group :
         {fuzz::settings_targets, fuzz::data_targets, fuzz::state_targets, fuzz::import_targets}) {
        for (const fuzz::Target& target : group()) {
            INFO(target.name);
            const std::string refusal = error_of([&] { target.run(target.seeds.front()); });
            if (refusal.find("this build cannot") != std::string::npos) continue;
            CHECK(refusal == "");
            for (uint64_t seed = 0; seed < 400; ++seed) {
                Random random(seed);
                const std::string bytes = mutate(target.seeds[seed % target.seeds.size()], random);
                INFO(seed);
                CHECK_NOTHROW(error_of([&] { target.run(bytes); }));
            }
        }
    }
}

}  // namespace stoker::test
