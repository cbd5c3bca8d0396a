#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/inputs.h"
#include "stoker/base/files.h"
#include "stoker/config/section.h"

namespace stoker {

/// Thrown by Command::parse() once it has printed the verb's help.
struct HelpShown : std::exception {};

/// A name without its case, dashes and underscores, none of which matter in verbs and flags.
std::string normalized_name(std::string_view name);

struct VerbCall {
    std::string name, summary;
    std::string typed;               ///< The name's last word, as the user spelled it.
    std::vector<std::string> words;  ///< All others.
    /// Darknet lets any of its detector's flags go with any of these verbs, and scripts count on it.
    bool takes_darknet_flags = false;
};

/// One verb's command line: declare what it takes, then parse(). Flags may stand anywhere, and so may the
/// arguments named DATA, CFG and WEIGHTS if their extensions tell them apart. CLI11, which is slow to
/// compile, stays behind this.
class Command {
public:
    explicit Command(VerbCall call);
    ~Command();

    void argument(const std::string& name, Path& value, const std::string& help, bool required = true);
    void argument(const std::string& name, int& value, Range<int> range, const std::string& help);
    /// An argument that `flag` can take the place of.
    void argument_or_flag(const std::string& name, Path& value, const std::string& flag,
                          const std::string& help);
    /// The last argument, which takes any number of words.
    void arguments(const std::string& name, std::vector<Path>& values, const std::string& help);

    // Names are given as Darknet spells them, without the dash. A value's first content is its default.
    void flag(const std::string& name, bool& value, const std::string& help);
    void option(const std::string& name, int& value, Range<int> range, const std::string& help);
    void option(const std::string& name, std::optional<int>& value, Range<int> range,
                const std::string& help);
    void option(const std::string& name, float& value, Range<float> range, const std::string& help);
    void option(const std::string& name, std::optional<float>& value, Range<float> range,
                const std::string& help);
    void option(const std::string& name, std::optional<uint64_t>& value, const std::string& help);
    void option(const std::string& name, Path& value, const std::string& help);
    /// `form` shows what the value looks like, such as "N|auto".
    void option(const std::string& name, std::string& value, const std::string& form,
                const std::string& help);
    void choice(const std::string& name, std::string& value, const std::vector<std::string>& choices,
                const std::string& help);

    // Files to write, which hold `type`. Any other path counts as an input.
    void output(const std::string& name, Path& value, const std::string& help,
                FileType type = FileType::other);
    void output_argument(Path& value, const std::string& help, FileType type);

    /// Adds the flags that every verb takes, such as -log. Throws HelpShown, or UsageError, as for an output
    /// that is an input.
    void parse();

    /// After parse(): whether -verbose or -trace was given.
    bool verbose() const;
    /// After parse(): whether a declared flag was given.
    bool given(const std::string& name) const;
    const std::string& typed_verb() const;
    const Inputs& inputs() const;

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace stoker
