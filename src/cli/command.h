#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stoker/base/files.h"
#include "stoker/config/section.h"

namespace stoker {

/// Thrown by Command::parse() once it has printed the verb's help.
struct HelpShown : std::exception {};

/// One verb's command line: declare what it takes, then parse(). Flags may stand anywhere, and case,
/// dashes and underscores in their names do not matter. CLI11, which is slow to compile, stays behind this.
class Command {
public:
    Command(const std::string& name, const std::string& summary, std::vector<std::string> words);
    ~Command();

    void argument(const std::string& name, Path& value, const std::string& help, bool required = true);
    void argument(const std::string& name, int& value, Range<int> range, const std::string& help);

    // Names are given as Darknet spells them, without the dash. A value's first content is its default.
    void flag(const std::string& name, bool& value, const std::string& help);
    void option(const std::string& name, int& value, Range<int> range, const std::string& help);
    void option(const std::string& name, std::optional<int>& value, Range<int> range,
                const std::string& help);
    void option(const std::string& name, float& value, Range<float> range, const std::string& help);
    void option(const std::string& name, std::optional<uint64_t>& value, const std::string& help);
    void option(const std::string& name, Path& value, const std::string& help);
    /// `form` shows what the value looks like, such as "N|auto".
    void option(const std::string& name, std::string& value, const std::string& form,
                const std::string& help);
    void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                const std::string& help);

    /// Throws UsageError or HelpShown.
    void parse();

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace stoker
