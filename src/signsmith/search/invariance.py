"""The changes to an image under which a search checks that a sign keeps its value. All are on RGB uint8."""

import cv2
import numpy as np


def rotation(image: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.rot90(image))


def scale(image: np.ndarray) -> np.ndarray:
    size = [max(1, round(side * 0.7)) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA)


def exposure(image: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=0.8)


def jpeg(image: np.ndarray) -> np.ndarray:
    encoded = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 50])[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


CHANGES = {change.__name__: change for change in (rotation, scale, exposure, jpeg)}
