"""Map topsoil pH, clay and sand, with their uncertainty, from the Edgeroi soil survey.

The data are those of McGarry, Ward and McBratney (1989): a CSV with the columns named below.
"""

import argparse

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import anyfit

PLACE = ["LONGDA94", "LATGDA94"]
PROPERTIES = {"PHIHO5": "pH", "CLYPPT": "clay (%)", "SNDPPT": "sand (%)"}


def draw(path):
    survey = pd.read_csv(path)
    east, north = np.meshgrid(*(np.linspace(survey[c].min(), survey[c].max(), 120) for c in PLACE))
    grid = pd.DataFrame(np.c_[east.ravel(), north.ravel()], columns=PLACE)
    figure = Figure(figsize=(13, 6.2), layout="constrained")
    axes = figure.subplots(2, 3, sharex=True, sharey=True)
    for (column, name), panels in zip(PROPERTIES.items(), axes.T, strict=True):
        samples = survey.dropna(subset=[*PLACE, column])
        model = anyfit.GaussianProcessRegressor().fit(samples[PLACE], samples[column])
        maps = model.predict(grid, return_std=True, include_noise=False)
        titles = f"Topsoil {name}", f"Standard deviation of {name}"
        for ax, values, title, colours in zip(
            panels, maps, titles, ("viridis", "magma"), strict=True
        ):
            mesh = ax.pcolormesh(east, north, values.reshape(east.shape), cmap=colours)
            ax.plot(*samples[PLACE].T.to_numpy(), ".", color="white", markersize=1.5)
            ax.set(title=title, aspect=1 / np.cos(np.radians(north.mean())))
            figure.colorbar(mesh, ax=ax, shrink=0.8)
    figure.supxlabel("longitude (degrees)")
    figure.supylabel("latitude (degrees)")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", help="the file edgeroi_topsoil.csv")
    parser.add_argument("--output", default="soil_map.png")
    options = parser.parse_args()
    draw(options.path).savefig(options.output, dpi=120)
