"""Reads a picture as someone who looks at it would."""

import numpy as np
from matplotlib.colors import to_rgb

QUARTIC = "x^4 - 5*x^3 - 3*x^2 + 20*x - 2"


def plain(text):
    return text.replace("\N{MINUS SIGN}", "-")


def legend(ax):
    return [plain(text.get_text()) for text in ax.get_legend().get_texts()]


def line(ax, start):
    """The one line whose label starts so."""
    (found,) = (each for each in ax.lines if plain(each.get_label()).startswith(start))
    return found


def pixels(ax):
    ax.figure.canvas.draw()
    return np.asarray(ax.figure.canvas.buffer_rgba())[::-1, :, :3] / 255


def colours_at(ax, points):
    """The rendered colour at each point in data coordinates."""
    image = pixels(ax)
    across, up = ax.transData.transform(points).astype(int).T
    return image[up, across]


def entries_at(ax, points):
    """The entry of the legend whose swatch has the colour that is drawn at each point."""
    colours, image = colours_at(ax, points), pixels(ax)
    box = ax.get_legend().get_window_extent()
    distances = []
    for text in ax.get_legend().get_texts():
        extent = text.get_window_extent()
        row = image[int((extent.y0 + extent.y1) / 2) + 1, int(box.x0) : int(extent.x0) - 3]
        swatch = row[(row != to_rgb("white")).any(axis=1)]
        distances.append(np.linalg.norm(colours[:, None] - swatch, axis=2).min(axis=1))
    return [legend(ax)[index] for index in np.argmin(distances, axis=0)]
