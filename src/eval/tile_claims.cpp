// A box that reaches a seam is a piece: its object may go on in the next tile. Pieces are removed in three
// ways, and NMS then removes the objects that several views show whole.
//   1. A piece that the next tile shows better is dropped.
//   2. Pieces that agree in the strip which their tiles share are joined.
//   3. A piece that lies inside a whole box gives way to that.

#include "stoker/eval/tile_claims.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <tuple>

#include "eval/centre_index.h"
#include "eval/selection.h"

namespace stoker {
namespace {

/// Of each view, before and after NMS. They bound the memory and time that an untrained network takes.
constexpr size_t kMostClaims = 10'000, kMostDetections = 1'000;
/// A claim changes a surer one only if it has this share of its score.
constexpr float kLeastShareOfScore = 0.25F;
/// The share of a piece that must lie in a box to give way to it.
constexpr float kInside = 0.7F;
/// Two pieces must agree this well towards their seam, and along it. A slanted object agrees little there.
constexpr float kAgreementTowards = 0.5F, kAgreementAlong = 0.3F;

/// A box's extent on one axis, in pixels.
struct Span {
    float low = 0, high = 0;
    bool cut_low = false, cut_high = false;  ///< That end lies on a seam.

    float length() const { return high - low; }
    Span within(const Span& other) const { return {std::max(low, other.low), std::min(high, other.high)}; }

    void extend(const Span& other) {
        if (other.low < low) std::tie(low, cut_low) = std::pair(other.low, other.cut_low);
        if (other.high > high) std::tie(high, cut_high) = std::pair(other.high, other.cut_high);
    }
};

struct Claim {
    std::array<Span, 2> spans;
    int class_id = 0;
    float score = 0;
    int view = 0;
    int box = 0;  ///< Among the result's boxes. A piece gets one only at the end.

    bool is_cut() const {
        return std::ranges::any_of(spans, [](const Span& span) { return span.cut_low || span.cut_high; });
    }
    Box pixels() const {
        const auto& [x, y] = spans;
        return {(x.low + x.high) / 2, (y.low + y.high) / 2, x.length(), y.length()};
    }
};

Span tile_span(const TileAxis& axis, int place) {
    return {static_cast<float>(axis.starts[place]), static_cast<float>(axis.starts[place] + axis.tile)};
}

/// Marks the ends that reach a seam, and moves them onto it. False if the tile beyond that seam shows the
/// span's other end too, and so all that this one shows and more.
bool cut_at_seams(Span& span, const TileAxis& axis, int place) {
    const Span tile = tile_span(axis, place);
    // A box's edge is only roughly where its object leaves the tile. With twice that margin at the other
    // end, two tiles never both leave an object to the other.
    const float margin = std::max(axis.overlap / 8.F, span.within(tile).length() / 20);
    span.cut_low = place > 0 && span.low < tile.low + margin;
    span.cut_high = place + 1 < axis.count() && span.high > tile.high - margin;
    if (span.cut_low && span.high < tile_span(axis, place - 1).high - 2 * margin) return false;
    if (span.cut_high && span.low > tile_span(axis, place + 1).low + 2 * margin) return false;
    if (span.cut_low) span.low = std::max(span.low, tile.low);
    if (span.cut_high) span.high = std::min(span.high, tile.high);
    return true;
}

std::vector<Box> pixels_of(std::span<const Claim> claims) {
    std::vector<Box> boxes(claims.size());
    std::ranges::transform(claims, boxes.begin(), &Claim::pixels);
    return boxes;
}

class Merger {
public:
    Merger(const TileGrid& grid, bool class_agnostic) : grid_(grid), class_agnostic_(class_agnostic) {}

    void add_view(int view, const Detections& found) {
        std::vector<int> kept_as(found.boxes.size(), -1);
        for (int class_id = 0; class_id < std::ssize(found.by_class); ++class_id) {
            for (const Detection& detection : found.by_class[class_id]) {
                const Box& box = found.boxes[detection.box];
                Claim claim{spans_of(box), class_id, detection.score, view};
                if (!is_for_its_view(claim)) continue;
                if (claim.is_cut()) {
                    pieces_.push_back(claim);
                    continue;
                }
                if (kept_as[detection.box] < 0) kept_as[detection.box] = add_box(box);
                claim.box = kept_as[detection.box];
                whole_.push_back(claim);
            }
        }
    }

    Detections finish(int classes, float score_above) {
        join_pieces();
        drop_pieces_inside_others();
        const auto width = static_cast<float>(grid_.axes[0].picture);
        const auto height = static_cast<float>(grid_.axes[1].picture);
        for (Claim& piece : pieces_) {
            const Box box = piece.pixels();
            piece.box = add_box({box.x / width, box.y / height, box.w / width, box.h / height});
            whole_.push_back(piece);
        }
        Detections found{std::move(boxes_), std::vector<std::vector<Detection>>(classes)};
        for (const Claim& claim : whole_) {
            if (claim.score > score_above) found.by_class[claim.class_id].push_back({claim.box, claim.score});
        }
        return found;
    }

private:
    struct Link {
        float strength;
        int first, second;
    };

    int add_box(const Box& box) {
        boxes_.push_back(box);
        return static_cast<int>(boxes_.size()) - 1;
    }

    std::array<Span, 2> spans_of(const Box& box) const {
        const int width = grid_.axes[0].picture, height = grid_.axes[1].picture;
        return {Span{box.left() * width, box.right() * width},
                Span{box.top() * height, box.bottom() * height}};
    }

    /// The whole picture is only asked for what may fit no tile: it shows anything smaller far worse.
    bool is_for_its_view(Claim& claim) const {
        const auto& [across, down] = grid_.axes;
        auto& [x, y] = claim.spans;
        if (claim.view == grid_.count()) return x.length() > across.overlap || y.length() > down.overlap;
        const auto [column, row] = grid_.place(claim.view);
        return cut_at_seams(x, across, column) && cut_at_seams(y, down, row);
    }

    bool are_rivals(const Claim& a, const Claim& b) const {
        return class_agnostic_ || a.class_id == b.class_id;
    }

    /// How alike two pieces are in the region that both their tiles show; 0 if they are not of one object.
    float agreement(const Claim& a, const Claim& b) const {
        float product = 1;
        for (size_t axis = 0; axis < 2; ++axis) {
            const int place_a = grid_.place(a.view)[axis], place_b = grid_.place(b.view)[axis];
            const Span shared =
                tile_span(grid_.axes[axis], place_a).within(tile_span(grid_.axes[axis], place_b));
            const Span one = a.spans[axis].within(shared), other = b.spans[axis].within(shared);
            const float common = one.within(other).length();
            if (common <= 0) return 0;
            const float likeness = common / (one.length() + other.length() - common);
            const bool agrees = place_a != place_b
                                    ? likeness > kAgreementTowards
                                    : common > kAgreementAlong * std::min(one.length(), other.length());
            if (!agrees) return 0;
            product *= likeness;
        }
        return product;
    }

    /// The strongest first.
    std::vector<Link> find_links() const {
        const std::vector<Box> boxes = pixels_of(pieces_);
        const CentreIndex index(boxes);
        std::vector<Link> links;
        for (int i = 0; i < std::ssize(pieces_); ++i) {
            const Claim& piece = pieces_[i];
            const Box& box = boxes[i];
            index.around(box.x, box.y, (box.w + grid_.axes[0].tile) / 2, (box.h + grid_.axes[1].tile) / 2,
                         [&](const CentreIndex::Centre& centre) {
                             const Claim& other = pieces_[centre.box];
                             if (other.view <= piece.view || !are_rivals(piece, other)) return;
                             const auto [fainter, surer] = std::minmax(piece.score, other.score);
                             if (fainter < kLeastShareOfScore * surer) return;
                             const float strength = fainter * agreement(piece, other);
                             if (strength > 0) links.push_back({strength, i, centre.box});
                         });
        }
        std::ranges::sort(
            links, {}, [](const Link& link) { return std::tuple(-link.strength, link.first, link.second); });
        return links;
    }

    /// An object has one piece in a tile, which keeps objects that lie side by side from becoming one.
    void join_pieces() {
        std::vector<int> group_of(pieces_.size());
        std::iota(group_of.begin(), group_of.end(), 0);
        std::vector<std::vector<int>> members;
        members.reserve(pieces_.size());
        for (const int piece : group_of) members.push_back({piece});
        const auto view_of = [&](int piece) { return pieces_[piece].view; };
        for (const Link& link : find_links()) {
            const int kept = group_of[link.first];
            std::vector<int>&ours = members[kept], &theirs = members[group_of[link.second]];
            if (std::ranges::find_first_of(ours, theirs, {}, view_of, view_of) != ours.end()) continue;
            for (const int piece : theirs) group_of[piece] = kept;
            ours.insert(ours.end(), theirs.begin(), theirs.end());
            theirs.clear();
        }
        std::vector<Claim> joined;
        for (const std::vector<int>& group : members) {
            if (group.empty()) continue;
            Claim object =
                pieces_[std::ranges::max(group, {}, [&](int piece) { return pieces_[piece].score; })];
            for (const int piece : group) {
                for (size_t axis = 0; axis < 2; ++axis) object.spans[axis].extend(pieces_[piece].spans[axis]);
            }
            joined.push_back(object);
        }
        pieces_ = std::move(joined);
    }

    /// The box that takes a piece's place takes its score too, if that is higher. So an object that is sure
    /// in one tile is never lost.
    void drop_pieces_inside_others() {
        std::ranges::stable_sort(pieces_, {}, [](const Claim& piece) { return piece.pixels().area(); });
        const std::vector<Box> boxes = pixels_of(pieces_);
        const CentreIndex index(boxes);
        struct Home {
            Claim* claim = nullptr;
            float fit = 0;
        };
        std::vector<Home> homes(pieces_.size());
        const auto offer = [&](Claim& outer, ptrdiff_t only_before) {
            const Box box = outer.pixels();
            index.around(box.x, box.y, box.w / 2, box.h / 2, [&](const CentreIndex::Centre& centre) {
                const Claim& piece = pieces_[centre.box];
                // Pieces that add up to an object with all its edges give way only to a surer box.
                const float least_score = piece.is_cut() ? kLeastShareOfScore * piece.score : piece.score;
                if (centre.box >= only_before || !are_rivals(outer, piece) || outer.score < least_score)
                    return;
                if (Overlap(box, boxes[centre.box]).intersection() < kInside * centre.area) return;
                const float fit = outer.score * iou(box, boxes[centre.box]);
                if (fit > homes[centre.box].fit) homes[centre.box] = {&outer, fit};
            });
        };
        for (Claim& claim : whole_) offer(claim, std::ssize(pieces_));
        for (ptrdiff_t i = 0; i < std::ssize(pieces_); ++i) offer(pieces_[i], i);

        std::vector<Claim> left;
        for (size_t i = 0; i < pieces_.size(); ++i) {
            if (Claim* home = homes[i].claim) {
                home->score = std::max(home->score, pieces_[i].score);
            } else {
                left.push_back(pieces_[i]);
            }
        }
        pieces_ = std::move(left);
    }

    const TileGrid& grid_;
    bool class_agnostic_;
    std::vector<Box> boxes_;
    std::vector<Claim> whole_, pieces_;
};

}  // namespace

float TileClaims::least_score_for(const DetectionRule& rule) {
    return kLeastShareOfScore * rule.score_above;
}

void TileClaims::add(Detections claims) {
    keep_surest(claims, kMostClaims);
    views_.push_back(std::move(claims));
}

Detections TileClaims::merge(const Model& model, const DetectionRule& rule) const {
    const float least_score = least_score_for(rule);
    Merger merger(grid_, rule.class_agnostic);
    for (int view = 0; view < std::ssize(views_); ++view) {
        Detections found = views_[view];
        for (std::vector<Detection>& claims : found.by_class)
            std::erase_if(claims, [&](const Detection& claim) { return claim.score <= least_score; });
        select_claims(found, model, rule, repeats_objects(model));
        keep_surest(found, kMostDetections);
        merger.add_view(view, found);
    }
    Detections found = merger.finish(model.classes, rule.score_above);
    select_claims(found, model, rule, views_.size() > 1);
    return found;
}

}  // namespace stoker
