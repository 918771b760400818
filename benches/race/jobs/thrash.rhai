let device = lookup("device", src.serial);

dst.reading_id = src.reading_id;
dst.site = device.site;
dst.level = src.level - device.bias;
