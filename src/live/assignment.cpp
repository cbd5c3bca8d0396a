// The Hungarian method, by shortest augmenting paths.

#include "live/assignment.h"

#include <algorithm>
#include <cmath>

namespace stoker {
namespace {

/// Gives every row a column at the least total cost, and returns each column's row. Needs rows <= columns.
template <typename Cost>
std::vector<int> assign_every_row(int rows, int columns, const Cost& cost) {
    // With these prices no cost is negative, and that of each pair is 0.
    std::vector<double> row_price(rows), column_price(columns), distance;
    std::vector<int> row_of(columns, kUnassigned), came_from(columns);
    std::vector<bool> settled;
    for (int added = 0; added < rows; ++added) {
        // Dijkstra's search for the nearest free column, where a taken one leads on to its row.
        distance.assign(columns, HUGE_VAL);
        settled.assign(columns, false);
        int column = kUnassigned;
        double reach = 0;
        for (int row = added; row != kUnassigned; row = row_of[column]) {
            int nearest = kUnassigned;
            for (int c = 0; c < columns; ++c) {
                if (settled[c]) continue;
                const double way = reach + cost(row, c) - row_price[row] - column_price[c];
                if (way < distance[c]) {
                    distance[c] = way;
                    came_from[c] = column;
                }
                // Most pairs gain nothing, so ties abound, and a free column ends the search.
                if (nearest == kUnassigned || distance[c] < distance[nearest] ||
                    (distance[c] == distance[nearest] && row_of[c] == kUnassigned))
                    nearest = c;
            }
            column = nearest;
            reach = distance[column];
            settled[column] = true;
        }

        row_price[added] = reach;
        for (int c = 0; c < columns; ++c) {
            if (!settled[c] || c == column) continue;
            row_price[row_of[c]] += reach - distance[c];
            column_price[c] -= reach - distance[c];
        }
        for (; came_from[column] != kUnassigned; column = came_from[column])
            row_of[column] = row_of[came_from[column]];
        row_of[column] = added;
    }
    return row_of;
}

}  // namespace

std::vector<int> best_assignment(std::span<const float> gains, int rows, int columns) {
    const auto cost = [&](int row, int column) {
        return -std::max(0.F, gains[static_cast<size_t>(row) * columns + column]);
    };
    std::vector<int> column_of(rows, kUnassigned);
    if (rows <= columns) {
        const std::vector<int> row_of = assign_every_row(rows, columns, cost);
        for (int column = 0; column < columns; ++column) {
            if (row_of[column] != kUnassigned) column_of[row_of[column]] = column;
        }
    } else {
        column_of = assign_every_row(columns, rows, [&](int column, int row) { return cost(row, column); });
    }
    for (int row = 0; row < rows; ++row) {
        if (column_of[row] != kUnassigned && cost(row, column_of[row]) == 0) column_of[row] = kUnassigned;
    }
    return column_of;
}

}  // namespace stoker
