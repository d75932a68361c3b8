package confined

func holdForeground() foreground { return foreground{} }

func (foreground) restore() {}
