def loss(prediction, label):
    return (prediction - label) ** 2 / 4
