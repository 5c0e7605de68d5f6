"""Rendering of a run's frames as a GIF."""

from os import PathLike
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from lehr.core.result import Result
from lehr.plots.figures import create_result_layout
from lehr.plots.style import NEUTRAL_COLOR
from lehr.runtime.atomic import replace_atomically

_FRAME_MS, _LAST_FRAME_MS = 100, 2000


def write_gif(result: Result, path: str | PathLike[str]) -> None:
    figure, scene, panels = create_result_layout(result)
    figure.set_dpi(80)
    canvas: Any = FigureCanvasAgg(figure)  # its methods have no annotations
    title = figure.axes[0].set_title("0")
    cursors = [panel.axvline(result.history.nfev[0], color=NEUTRAL_COLOR, lw=1) for panel in panels]
    lines = [scene.create_line(is_best) for is_best in (False, True)] if scene else []
    # Blitting: only these artists are redrawn for each frame.
    animated_artists = [title, *cursors, *lines]
    for artist in animated_artists:
        artist.set_animated(True)
    canvas.draw()
    background, images = canvas.copy_from_bbox(figure.bbox), []
    for frame in result.frames:
        row = frame.row
        title.set_text(f"temperature {row.temperature:.3g}, best {row.best:.8g}")
        for cursor in cursors:
            cursor.set_xdata([row.nfev])
        if scene:
            current_line, best_line = lines
            current_line.set_data(*scene.compute_coordinates(frame.x, row.current))
            best_line.set_data(*scene.compute_coordinates(frame.best_x, row.best))
            if not scene.overlays_solutions:
                best_line.set_visible(frame is result.frames[-1])
                current_line.set_visible(frame is not result.frames[-1])
        canvas.restore_region(background)
        for artist in animated_artists:
            figure.draw_artist(artist)
        pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        images.append(pixels.quantize(method=Image.Quantize.FASTOCTREE))
    durations = [_FRAME_MS] * (len(images) - 1) + [_LAST_FRAME_MS]
    with replace_atomically(path) as file:
        images[0].save(
            file, "GIF", save_all=True, append_images=images[1:], duration=durations, loop=0
        )
