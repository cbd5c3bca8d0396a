#include "image/jpeg_coarse.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <string>
#include <string_view>
#include <vector>

#include "image/jpeg_huffman.h"
#include "stoker/base/per_thread.h"

namespace stoker::jpeg {
namespace {

constexpr int kMostCells = 4;  ///< On each side of a block.
/// A block is at most 64 codes and values of 31 bits. The reader may run that far before it is checked.
constexpr size_t kPadding = 320;

/// One of Y, Cb and Cr. Each 8 x 8 block becomes a few cells, which are pixels of the result.
struct Component {
    HuffmanTable dc, ac;
    Size blocks;  ///< In one MCU.
    Size cells;   ///< In one block.
    int last_needed = 0;
    /// What one unit of each coefficient, in the file's order, adds to each cell.
    std::array<std::array<float, size_t{kMostCells} * kMostCells>, 64> shares{};
    int previous_dc = 0;
    std::vector<float> rows;  ///< The cells of one row of MCUs.
};

/// The mean of a cosine of the DCT over each of `cells` equal parts of a block.
std::array<std::array<double, kMostCells>, 8> cosine_means(int cells) {
    std::array<std::array<double, kMostCells>, 8> means{};
    for (int frequency = 0; frequency < 8; ++frequency) {
        const double weight = (frequency == 0 ? std::sqrt(0.125) : 0.5) * cells / 8;
        for (int x = 0; x < 8; ++x) {
            means[frequency][x * cells / 8] +=
                weight * std::cos((2 * x + 1) * frequency * std::numbers::pi / 16);
        }
    }
    return means;
}

void find_shares(const JQUANT_TBL& steps, Component& component) {
    const auto [width, height] = component.cells;
    const auto across = cosine_means(width), down = cosine_means(height);
    int index = 0;
    for (int diagonal = 0; diagonal < 15; ++diagonal) {
        for (int along = std::max(0, diagonal - 7); along <= std::min(diagonal, 7); ++along, ++index) {
            const int u = diagonal % 2 == 0 ? along : diagonal - along, v = diagonal - u;
            if (u < width && v < height) component.last_needed = index;
            for (int cell = 0; cell < width * height; ++cell) {
                component.shares[index][cell] = static_cast<float>(
                    steps.quantval[8 * v + u] * across[u][cell % width] * down[v][cell / width]);
            }
        }
    }
}

bool set_up(const jpeg_decompress_struct& codec, const jpeg_component_info& info, Size mcu,
            Component& component) {
    component.blocks = codec.num_components == 1 ? Size{1, 1} : Size{info.h_samp_factor, info.v_samp_factor};
    if (mcu.width % component.blocks.width != 0 || mcu.height % component.blocks.height != 0) return false;
    component.cells = {mcu.width / component.blocks.width, mcu.height / component.blocks.height};
    for (const int side : {component.cells.width, component.cells.height}) {
        if (side > kMostCells || 8 % side != 0) return false;
    }
    if (std::max({info.dc_tbl_no, info.ac_tbl_no, info.quant_tbl_no}) >= NUM_HUFF_TBLS) return false;
    const JHUFF_TBL* dc = codec.dc_huff_tbl_ptrs[info.dc_tbl_no];
    const JHUFF_TBL* ac = codec.ac_huff_tbl_ptrs[info.ac_tbl_no];
    const JQUANT_TBL* steps = codec.quant_tbl_ptrs[info.quant_tbl_no];
    if (dc == nullptr || ac == nullptr || steps == nullptr) return false;
    find_shares(*steps, component);
    return component.dc.build(dc->bits, dc->huffval) && component.ac.build(ac->bits, ac->huffval);
}

template <size_t kCells>
bool decode_block(BitReader& source, Component& component, float* target, ptrdiff_t stride) {
    constexpr int kSixteenZeros = 0xF0, kLargestDc = 4096;
    BitReader reader = source;  // A copy stays in registers.
    reader.refill();
    const int dc_bits = component.dc.take_symbol(reader);
    if (dc_bits < 0 || dc_bits > 15) return false;
    if (dc_bits > 0) component.previous_dc += reader.take_value(dc_bits);
    if (std::abs(component.previous_dc) > kLargestDc) return false;
    std::array<float, kCells> cells;
    cells.fill(component.previous_dc * component.shares[0][0]);

    for (int index = 1; index < 64;) {
        reader.refill();
        if (index > component.last_needed) {
            if (const HuffmanTable::Leap leap = component.ac.leap_at(reader);
                index + leap.coefficients < 64) {
                reader.skip(leap.bits);
                index += leap.coefficients;
                if (leap.ends_block != 0) break;
                continue;
            }
        }
        const int symbol = component.ac.take_symbol(reader);
        if (symbol == HuffmanTable::kNoSymbol) return false;
        const int value_bits = symbol & 15;
        if (value_bits == 0 && symbol != kSixteenZeros) break;
        index += symbol >> 4;
        if (index >= 64) return false;
        const auto value = static_cast<float>(value_bits > 0 ? reader.take_value(value_bits) : 0);
        for (size_t cell = 0; cell < kCells; ++cell) cells[cell] += value * component.shares[index][cell];
        ++index;
    }
    source = reader;

    // Whole vectors spill into the cells of the block to the right, which comes later.
    std::array<float, kCells + kMostCells> padded{};
    std::ranges::copy(cells, padded.begin());
    for (ptrdiff_t y = 0; y < component.cells.height; ++y) {
        std::copy_n(padded.begin() + y * component.cells.width, kMostCells, target + y * stride);
    }
    return true;
}

/// The bytes of a scan, one restart interval at a time.
class Scan {
public:
    Scan(std::string_view bytes, std::string& work_space) : rest_(bytes), bytes_(work_space) {}

    /// Removes the zero after each 0xFF, up to the next marker. False if the marker before is out of turn.
    bool next_interval() {
        constexpr int kFirstRestart = 0xD0;
        if (intervals_ > 0) {
            if (!is_finished() || rest_.size() < 2 ||
                static_cast<uint8_t>(rest_[1]) != kFirstRestart + (intervals_ - 1) % 8) {
                return false;
            }
            rest_.remove_prefix(2);
        }
        ++intervals_;
        bytes_.clear();
        for (bool stuffed = true; stuffed;) {
            const size_t mark = std::min(rest_.find('\xFF'), rest_.size());
            stuffed = mark + 1 < rest_.size() && rest_[mark + 1] == '\0';
            bytes_.append(rest_.substr(0, stuffed ? mark + 1 : mark));
            rest_.remove_prefix(stuffed ? mark + 2 : mark);
        }
        bytes_.append(kPadding, '\0');
        const auto* begin = reinterpret_cast<const uint8_t*>(bytes_.data());
        end_ = begin + bytes_.size() - kPadding;
        reader_ = BitReader(begin);
        return true;
    }

    bool decode_mcu(Component& component, ptrdiff_t left, ptrdiff_t stride) {
        const auto [width, height] = component.cells;
        for (ptrdiff_t y = 0; y < component.blocks.height; ++y) {
            for (ptrdiff_t x = 0; x < component.blocks.width; ++x) {
                float* target = component.rows.data() + y * height * stride + left + x * width;
                const bool decoded = width * height <= 4
                                         ? decode_block<4>(reader_, component, target, stride)
                                         : decode_block<16>(reader_, component, target, stride);
                if (!decoded || reader_.position() > end_) return false;
            }
        }
        return true;
    }

    bool is_finished() const { return reader_.position() == end_; }

private:
    std::string_view rest_;
    std::string& bytes_;
    const uint8_t* end_ = nullptr;
    BitReader reader_{nullptr};
    int intervals_ = 0;
};

/// Takes a value that is centred on zero.
uint8_t to_byte(float value) {
    value = value > -128 ? value : -128;
    return static_cast<uint8_t>(static_cast<int>((value < 127 ? value : 127) + 128.5F));
}

/// Planar blocks let the compiler use vectors.
void write_row(std::span<const Component> components, ptrdiff_t offset, MutableImageView row) {
    constexpr ptrdiff_t kBlock = 64;
    std::array<std::array<uint8_t, kBlock>, 3> planes;
    for (ptrdiff_t left = 0; left < row.width; left += kBlock) {
        const ptrdiff_t count = std::min(kBlock, row.width - left);
        const float* luma = components[0].rows.data() + offset + left;
        if (components.size() == 1 || row.channels == 1) {
            for (ptrdiff_t i = 0; i < count; ++i)
                planes[0][i] = planes[1][i] = planes[2][i] = to_byte(luma[i]);
        } else {
            const float* blue = components[1].rows.data() + offset + left;
            const float* red = components[2].rows.data() + offset + left;
            for (ptrdiff_t i = 0; i < count; ++i) {
                planes[0][i] = to_byte(luma[i] + 1.402F * red[i]);
                planes[1][i] = to_byte(luma[i] - 0.344136F * blue[i] - 0.714136F * red[i]);
                planes[2][i] = to_byte(luma[i] + 1.772F * blue[i]);
            }
        }
        if (row.channels == 1) std::copy_n(planes[0].begin(), count, row.pixels + left);
        for (ptrdiff_t i = 0; row.channels == 3 && i < count; ++i) {
            for (int c = 0; c < 3; ++c) row.pixels[3 * (left + i) + c] = planes[c][i];
        }
    }
}

bool is_usual(const jpeg_decompress_struct& codec) {
    if (codec.progressive_mode != 0 || codec.arith_code != 0 || codec.data_precision != 8 || codec.Ss != 0 ||
        codec.Se != 63 || codec.comps_in_scan != codec.num_components) {
        return false;
    }
    for (int i = 0; i < codec.comps_in_scan; ++i) {
        if (codec.cur_comp_info[i] != codec.comp_info + i) return false;
    }
    return codec.jpeg_color_space == JCS_YCbCr || codec.jpeg_color_space == JCS_GRAYSCALE;
}

}  // namespace

bool decode_coarse(const jpeg_decompress_struct& codec, int divisor, MutableImageView image) {
    if (divisor < 4 || !is_usual(codec)) return false;
    const Size blocks =
        codec.num_components == 1 ? Size{1, 1} : Size{codec.max_h_samp_factor, codec.max_v_samp_factor};
    const Size mcu{8 / divisor * blocks.width, 8 / divisor * blocks.height};
    const ptrdiff_t mcus_across = (static_cast<int>(codec.image_width) - 1) / (8 * blocks.width) + 1;
    const int mcus_down = (static_cast<int>(codec.image_height) - 1) / (8 * blocks.height) + 1;
    const ptrdiff_t stride = mcus_across * mcu.width + kMostCells;
    std::vector<Component> components(codec.num_components);
    for (size_t i = 0; i < components.size(); ++i) {
        if (!set_up(codec, codec.comp_info[i], mcu, components[i])) return false;
        components[i].rows.resize(stride * mcu.height);
    }

    struct WorkSpace {
        std::string bytes;
    };
    Scan scan({reinterpret_cast<const char*>(codec.src->next_input_byte), codec.src->bytes_in_buffer},
              per_thread<WorkSpace>().bytes);
    size_t mcus_left = 0;  // Until the next restart.
    for (int top = 0; top < mcus_down * mcu.height; top += mcu.height) {
        for (ptrdiff_t column = 0; column < mcus_across; ++column, --mcus_left) {
            if (mcus_left == 0) {
                if (!scan.next_interval()) return false;
                for (Component& component : components) component.previous_dc = 0;
                mcus_left = codec.restart_interval > 0 ? codec.restart_interval : SIZE_MAX;
            }
            for (Component& component : components) {
                if (!scan.decode_mcu(component, column * mcu.width, stride)) return false;
            }
        }
        for (int y = top; y < std::min(top + mcu.height, image.height); ++y) {
            write_row(components, (y - top) * stride, image.crop({0, y, image.width, 1}));
        }
    }
    return scan.is_finished();
}

}  // namespace stoker::jpeg
